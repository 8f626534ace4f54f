#include "fuzz/fuzz.h"

void fuzz(struct scope *scope, struct bytes input)
{
    json_t *tree;
    struct error err;
    if (proto_read_binary(scope, fuzz_type(), input, NULL, &tree, &err))
        fuzz_check_message(scope, fuzz_type(), tree);
}
