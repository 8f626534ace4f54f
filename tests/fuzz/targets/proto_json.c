#include "fuzz/fuzz.h"

#include "config/formats/json.h"

void fuzz(struct scope *scope, struct bytes input)
{
    json_t *json;
    json_t *tree;
    struct error err;
    if (json_read(scope, input, &json, &err) &&
        proto_read_json(scope, fuzz_type(), json, NULL, &tree, &err))
        fuzz_check_message(scope, fuzz_type(), tree);
}
