#include "fuzz/fuzz.h"

#include "config/formats/pickle.h"

void fuzz(struct scope *scope, struct bytes input)
{
    json_t *tree;
    struct error err;
    if (pickle_read(scope, input, &tree, &err))
        fuzz_check_tree(scope, tree);
}
