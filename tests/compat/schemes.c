/* LightAutoML, typed values and SavedModels. */
#include "compat/compat.h"

#include "base/digest.h"
#include "compat/savedmodel.h"
#include "config/formats/proto/base64.h"
#include "config/formats/proto/wire.h"

#include <stdlib.h>
#include <unistd.h>

/* Takes over `request`. Unlike the canonical form, jansson's keeps the sign of a zero. */
static json_t *reply_to(const char *scheme, json_t *request)
{
    const char *text = scope_dump(test_scope(), request, 0);
    json_decref(request);
    struct error err;
    return compat_try(scheme, text, &err);
}

static json_t *with_changes(json_t *array, const json_t *recipe)
{
    size_t index;
    json_t *change;
    json_array_foreach (json_object_get(recipe, "set"), index, change)
        json_array_set(array, (size_t)json_integer_value(json_array_get(change, 0)),
                       json_array_get(change, 1));
    return array;
}

static json_t *texts_of(const json_t *vector)
{
    const json_t *recipe = json_object_get(vector, "generate");
    if (!recipe)
        return json_object_get(vector, "texts");
    json_t *texts = test_json("[]");
    for (int i = 0; i < json_integer_value(json_object_get(recipe, "count")); i++)
        json_array_append_new(texts, json_sprintf("%s%d", compat_text(recipe, "prefix"), i));
    return with_changes(texts, recipe);
}

static void lightautoml_vectors_hold(void **state)
{
    (void)state;
    const json_t *vectors = compat_vectors("lightautoml");
    assert_true(json_array_size(vectors) > 50);
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i);
        const bool is_list = strcmp(compat_text(vector, "form"), "list") == 0;
        json_t *request = json_pack("{sO*sO*sO*}", "text", json_object_get(vector, "text"), "texts",
                                    texts_of(vector), "printed",
                                    is_list ? NULL : json_object_get(vector, "rendered"));
        assert_string_equal(compat_text(reply_to("lightautoml", request), "hash"),
                            compat_text(vector, "expect"));
    }
}

static void texts_that_collide_have_their_own_content_ids(void **state)
{
    (void)state;
    const json_t *a = compat_reply("lightautoml", "{'texts': ['a', 'b', 'c', 'doc 8444']}");
    const json_t *b = compat_reply("lightautoml", "{'texts': ['a', 'b', 'c', 'doc 73854']}");
    assert_string_equal(compat_text(a, "hash"), compat_text(b, "hash"));
    assert_string_not_equal(compat_text(a, "content_id"), compat_text(b, "content_id"));
    assert_string_equal(
        compat_text(compat_reply("lightautoml", "{'texts': []}"), "content_id"),
        "texts-sha256:4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945");
    assert_contains(compat_refusal("lightautoml", "{'texts': ['a', null]}"), "/texts/1");
    assert_contains(compat_refusal("lightautoml", "{'text': 'a', 'texts': []}"), "either");
}

/* "" if it is refused. */
static const char *typed_id(json_t *typed)
{
    const json_t *recipe = json_object_get(typed, "value");
    const json_t *shape = json_object_get(json_object_get(typed, "type"), "shape");
    if (json_object_get(recipe, "fill")) {
        json_int_t count = 1;
        for (size_t i = 0; i < json_array_size(shape); i++)
            count *= json_integer_value(json_array_get(shape, i));
        json_t *elements = json_array();
        while (count--)
            json_array_append(elements, json_object_get(recipe, "fill"));
        json_object_set_new(typed, "value", with_changes(elements, recipe));
    }
    return compat_text(reply_to("typed", json_incref(typed)), "id");
}

static void typed_pairs_get_their_verdicts(void **state)
{
    (void)state;
    const json_t *vectors = compat_vectors("typed");
    assert_true(json_array_size(vectors) > 30);
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i);
        const char *a = typed_id(json_object_get(vector, "a"));
        const char *b = typed_id(json_object_get(vector, "b"));
        const char *verdict = !*b ? "invalid" : strcmp(a, b) == 0 ? "equal" : "different";
        if (!*a || strcmp(verdict, compat_text(vector, "recommended")) != 0)
            fail_msg("%s is %s", compat_text(vector, "name"), verdict);
    }
}

#define SCALAR(dtype) "{'dtype': '" dtype "', 'shape': []}"

static void a_typed_id_is_the_digest_of_documented_bytes(void **state)
{
    (void)state;
    static const char bytes[] =
        "{\"struct\":[{\"name\":null,\"type\":{\"dtype\":\"int16\",\"shape\":"
        "[]}},{\"name\":\"s\",\"type\":{\"dtype\":\"string\",\"shape\":[]}}]}"
        "t\xfe\xfft\1\0\0\0\0\0\0\0x";
    const struct id id = id_of((struct bytes){bytes, sizeof bytes - 1});
    const json_t *reply = compat_reply(
        "typed",
        "{'type': {'struct': [{'type': " SCALAR("int16") "}, {'name': 's', 'type': " SCALAR(
            "string") "}]}, 'value': [-2, 'x']}");
    assert_string_equal(compat_text(reply, "id"), test_quoted("typed-sha256:%s", id_hex(&id).text));
}

static void values_that_do_not_fit_their_type_are_refused(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {SCALAR("int8"), "128", "/value: must be one value that fits int8"},
        {SCALAR("uint64"), "18446744073709551616", "fits uint64"},
        {SCALAR("int32"), "1.5", "fits int32"},
        {SCALAR("float32"), "1e39", "fits float32"},
        {SCALAR("bool"), "1", "fits bool"},
        {SCALAR("float16"), "1", "/type/dtype: must be bool"},
        {"{'dtype': 'int8', 'shape': [4294967296, 4294967296]}", "[]", "a flat array of"},
        {"{'dtype': 'int8', 'shape': [-1]}", "[]", "/type/shape/0"},
        {"{'struct': [{'name': 'a', 'type': " SCALAR("bool") "}]}", "{'b': true}",
         "/value/a: is missing"},
        {"{'struct': [{'name': 'a', 'type': {'struct': []}}, {'name': 'a', 'type': {'struct': "
         "[]}}]}",
         "[[], []]", "/type/struct/1/name: an earlier field"},
        {"{'federated': {}, 'placement': 'clients', 'all_equal': false}", "[]", "/type/federated"},
        {"{'computation': true}", "{'hex': 'abc'}", "pairs of hex digits"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_contains(compat_refusal("typed", test_quoted("{'type': %s, 'value': %s}", rows[i][0],
                                                            rows[i][1])),
                        rows[i][2]);
}

static uint64_t number_of(const json_t *vector, const char *name)
{
    return strtoull(compat_text(vector, name), NULL, 10);
}

/* NULL if there is no such file. */
static const char *encoded_file(const json_t *vector, const char *name)
{
    const char *path = compat_path(test_quoted("%s/%s", compat_text(vector, "dir"), name));
    return access(path, F_OK) == 0 ? base64_encode(test_scope(), test_file(path)).data : NULL;
}

static void savedmodel_vectors_hold(void **state)
{
    (void)state;
    const json_t *vectors = compat_vectors("savedmodel");
    assert_true(json_array_size(vectors) > 45);
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i);
        const struct bytes kind = tree_bytes(json_object_get(vector, "kind"));
        if (bytes_are(kind, "fingerprint64")) {
            assert_int_equal(savedmodel_hash(compat_unhex(compat_text(vector, "input_hex"))),
                             number_of(vector, "expect"));
        } else if (bytes_are(kind, "cat64")) {
            assert_int_equal(savedmodel_join(number_of(vector, "a"), number_of(vector, "b")),
                             number_of(vector, "expect"));
        } else {
            const struct bytes wire = compat_unhex(compat_text(vector, "saved_model_hex"));
            json_t *request =
                json_pack("{ssss*}", "saved_model",
                          wire.size ? base64_encode(test_scope(), wire).data
                                    : encoded_file(vector, "saved_model.pb"),
                          "variables_index", encoded_file(vector, "variables/variables.index"));
            if (!tree_equal(reply_to("savedmodel", request), json_object_get(vector, "expect")))
                fail_msg("%s%s", compat_text(vector, "name"), compat_text(vector, "dir"));
        }
    }
}

static const char *refusal_of_model(struct bytes model)
{
    return compat_refusal("savedmodel", test_quoted("{'saved_model': '%s'}",
                                                    base64_encode(test_scope(), model).data));
}

static void broken_models_are_refused(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"0801", "it has no MetaGraph"},
        {"08011205", "truncated"},
        {"120b12090a071205436f6e7374", "a Const node lacks its attribute 'dtype'"},
        {"121512130a11120f506172746974696f6e656443616c6c", "lacks its attribute 'f'"},
        {"12103a0e12050a03615f3112050a03625f31", "two concrete functions have the number 1"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_contains(refusal_of_model(compat_unhex(rows[i][0])), rows[i][1]);

    /* An asset's tensor, whose composite holds a tensor, and so on. */
    struct buffer deep = {.scope = test_scope()};
    size_t begun[200] = {wire_begin(&deep, 2)};
    for (size_t i = 1; i < ARRAY_LEN(begun); i++)
        begun[i] = wire_begin(&deep, i == 1 ? 6 : i == 2 ? 1 : i % 2 ? 5 : 2);
    for (size_t i = ARRAY_LEN(begun); i--;)
        wire_end(&deep, begun[i]);
    assert_contains(refusal_of_model(buffer_bytes(&deep)), "nested more than 100 deep");
}

int scheme_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lightautoml_vectors_hold),
        cmocka_unit_test(texts_that_collide_have_their_own_content_ids),
        cmocka_unit_test(typed_pairs_get_their_verdicts),
        cmocka_unit_test(a_typed_id_is_the_digest_of_documented_bytes),
        cmocka_unit_test(values_that_do_not_fit_their_type_are_refused),
        cmocka_unit_test(savedmodel_vectors_hold),
        cmocka_unit_test(broken_models_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
