#include "compat/compat.h"

#include "compat/python.h"
#include "config/formats/proto/built_in.h"
#include "config/formats/proto/proto.h"
#include "identity/warnings.h"

#include <stdlib.h>

#define MODEL_ID_OF(model)                                                                         \
    compat_text(compat_reply("clgen", "{'content_id': 'a', 'model': " model "}"), "model_id")

static const char *config_text(const json_t *input)
{
    const json_t *config = json_object_get(input, "config");
    return config ? test_text(config) : compat_text(input, "config_text");
}

/* NULL after an error. */
static json_t *reply_to(const char *kind, const json_t *input)
{
    struct bytes member = bytes_of(kind);
    const bool is_legacy = bytes_skip(&member, "legacy_raw_");
    struct buffer request = {.scope = test_scope()};
    buffer_format(&request, "{\"%s\": %s", member.data, config_text(input));
    for (const char *const *id = WORDS("content_id", "corpus_id"); *id; id++)
        if (json_object_get(input, *id))
            buffer_format(&request, ", \"%s\": %s", *id, test_text(json_object_get(input, *id)));
    buffer_add(&request, "}");
    struct error err;
    return compat_try(is_legacy ? "clgen-legacy" : "clgen", buffer_text(&request), &err);
}

/* The legacy scheme prints each value, and an empty ID adds nothing to the list. */
static const char *list_hash(const json_t *items)
{
    json_t *options = test_json("{\"created\": 0}");
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        struct buffer printed = {.scope = test_scope()};
        python_repr_bytes(&printed, compat_unhex(compat_text(item, "bytes_hex")));
        json_t *value = json_incref(json_object_get(item, "value"));
        json_object_set_new(options, scope_format(test_scope(), "%zu", i),
                            value ? value : json_string(buffer_text(&printed)));
    }
    const char *request = scope_format(test_scope(), "{\"content_id\": \"\", \"corpus\": %s}",
                                       (char *)scope_dump(test_scope(), options, 0));
    struct error err;
    return compat_text(compat_try("clgen-legacy", request, &err), "corpus_id");
}

static void check_wire(const json_t *input, const json_t *expected)
{
    const struct proto_message *type = proto_built_in("clgen.Sample");
    json_t *tree;
    struct error err;
    const bool is_read =
        proto_read(test_scope(), type, test_json("%s", config_text(input)), NULL, &tree, &err);
    assert_int_equal(is_read, !json_object_get(expected, "error"));
    struct buffer wire = {.scope = test_scope()};
    if (is_read)
        proto_write_binary(&wire, type, tree);
    assert_true(bytes_equal(buffer_bytes(&wire), compat_unhex(compat_text(expected, "hex"))));
}

static void check_reply(const char *name, const json_t *reply, const json_t *expected)
{
    if (!reply != !!json_object_get(expected, "error"))
        fail_msg("%s is %s", name, reply ? "accepted" : "refused");
    for (const char *const *id = WORDS("content_id", "preprocessed_id", "encoded_id", "model_id",
                                       "sampler_id", "corpus_id");
         *id; id++)
        if (!tree_equal(json_object_get(reply, *id), json_object_get(expected, *id)))
            fail_msg("%s has the wrong %s", name, *id);
}

static void every_vector_holds(void **state)
{
    (void)state;
    const json_t *vectors = compat_vectors("clgen");
    size_t index;
    json_t *vector;
    json_array_foreach (vectors, index, vector) {
        const char *kind = compat_text(vector, "kind");
        const json_t *input = json_object_get(vector, "input");
        const json_t *expected = json_object_get(vector, "expected");
        if (strcmp(kind, "list_hash") == 0)
            assert_string_equal(list_hash(json_object_get(input, "items")),
                                compat_text(expected, "id"));
        else if (strcmp(kind, "wire") == 0)
            check_wire(input, expected);
        else
            check_reply(compat_text(vector, "name"), reply_to(kind, input), expected);
    }
    assert_true(index > 180);
}

static void text_and_binary_give_the_same_ids(void **state)
{
    (void)state;
    const char *id = MODEL_ID_OF("{'architecture': {'numLayers': 2}}");
    assert_string_equal(MODEL_ID_OF("'architecture { num_layers: 2 }'"), id);
    assert_string_equal(MODEL_ID_OF("'base64:EgIoAg=='"), id);
}

static void unclear_requests_are_refused(void **state)
{
    (void)state;
    assert_contains(compat_refusal("clgen", "{'model': {}, 'sampler': {}}"), "exactly one of");
    assert_contains(compat_refusal("clgen", "{'corpus': {'local_directory': 'd'}}"),
                    "expid hash --scheme clgen");
    assert_contains(compat_refusal("clgen", "{'content_id': 'a', 'corpus': {'content_id': 'b'}}"),
                    "differs");
    assert_contains(compat_refusal("clgen-legacy", "{'corpus_id': 'a', 'corpus': {}}"), "/corpus");
    assert_contains(compat_refusal("sha1", "{}"), "there are clgen, clgen-legacy, lightautoml");
}

static void the_content_id_of_no_files_is_warned_of(void **state)
{
    (void)state;
    const json_t *reply =
        compat_reply("clgen", "{'corpus': {'content_id': '" NO_FILES_CONTENT_ID "'}}");
    assert_contains(compat_text(reply, "warning"), "no files");
}

static void legacy_numbers_are_printed_as_python_reads_them(void **state)
{
    (void)state;
    const char *format = "{'content_id': '', 'corpus': {'created': 0, 'a': ";
    const json_t *numbers = compat_reply(
        "clgen-legacy", test_quoted("%s[1e400, -Infinity, NaN, -0, -0.0, 1e-400]}}", format));
    const json_t *printed =
        compat_reply("clgen-legacy", test_quoted("%s'[inf, -inf, nan, 0, -0.0, 0.0]'}}", format));
    assert_string_equal(test_text(numbers), test_text(printed));
    for (const char *const *bad = WORDS("--1", "1.-5", "01", "1.", "1e", "+1", "1eNaN"); *bad;
         bad++)
        assert_contains(compat_refusal("clgen-legacy", test_quoted("%s%s}}", format, *bad)),
                        "line 1, column");
}

int clgen_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_vector_holds),
        cmocka_unit_test(text_and_binary_give_the_same_ids),
        cmocka_unit_test(unclear_requests_are_refused),
        cmocka_unit_test(the_content_id_of_no_files_is_warned_of),
        cmocka_unit_test(legacy_numbers_are_printed_as_python_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
