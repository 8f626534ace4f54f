#include "fuzz/fuzz.h"

#include "config/formats/lingvo/lingvo.h"

void fuzz(struct scope *scope, struct bytes input)
{
    const json_t *text = scope_json(scope, json_stringn(input.data, input.size));
    json_t *tree;
    struct error err;
    if (text && lingvo_read(scope, text, NULL, &tree, &err))
        fuzz_check_tree(scope, tree);
}
