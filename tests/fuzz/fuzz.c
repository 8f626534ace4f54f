#include "fuzz/fuzz.h"

#include "base/file.h"
#include "config/canonical.h"
#include "config/formats/json.h"
#include "config/tree.h"

#include <stdio.h>
#include <stdlib.h>

static void require(bool holds, const struct error *err)
{
    if (!holds) {
        fprintf(stderr, "%s\n", err->message);
        abort();
    }
}

void fuzz_check_tree(struct scope *scope, const json_t *tree)
{
    struct error err = {.message = "the tree reads back as another"};
    json_t *again;
    require(json_read(scope, canonical_bytes(scope, tree), &again, &err) && tree_equal(tree, again),
            &err);
}

void fuzz_check_message(struct scope *scope, const struct proto_message *type, const json_t *tree)
{
    struct error err = {.message = "the message reads back as another"};
    json_t *again;
    fuzz_check_tree(scope, tree);
    require(proto_read_json(scope, type, tree, NULL, &again, &err) && tree_equal(tree, again),
            &err);
}

const struct proto_message *fuzz_type(void)
{
    static struct scope scope;
    static const struct proto_set *set;
    const char *path = getenv("FUZZ_DESCRIPTORS");
    struct error err = {.message = "FUZZ_DESCRIPTORS is not set"};
    struct bytes descriptors;
    require(set || (path && file_read(&scope, path, MIB, &descriptors, &err) &&
                    proto_set_open(&scope, descriptors, &set, &err)),
            &err);
    return proto_message_named(set, "test.Batch");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPE(scope);
    fuzz(&scope, (struct bytes){(const char *)data, size});
    return 0;
}
