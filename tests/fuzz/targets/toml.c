#include "fuzz/fuzz.h"

#include "config/formats/toml.h"

void fuzz(struct scope *scope, struct bytes input)
{
    json_t *tree;
    struct error err;
    if (toml_read(scope, input, &tree, &err))
        fuzz_check_tree(scope, tree);
}
