#include "compat/compat.h"

#include "config/formats/lingvo/lingvo.h"

#include <stdlib.h>

static const json_t *written(const json_t *hyperparam)
{
    const json_t *request = scope_json(test_scope(), json_pack("{sO}", "hyperparam", hyperparam));
    struct error err;
    /* The canonical form would lose the sign of a zero. */
    const json_t *reply = compat_try("lingvo", scope_dump(test_scope(), request, 0), &err);
    assert_ok(reply, err);
    return reply;
}

/* The config's canonical form, or else the error's message. */
static const char *outcome(const json_t *config)
{
    json_t *tree;
    struct error err;
    if (lingvo_read(test_scope(), config, NULL, &tree, &err))
        return test_text(tree);
    return scope_text(test_scope(), bytes_of(err.message));
}

static const char *outcome_of_text(const char *text)
{
    return outcome(scope_json(test_scope(), json_string(text)));
}

static void check_to_text(const json_t *vector)
{
    const char *name = compat_text(vector, "name");
    const json_t *forms[] = {json_object_get(vector, "proto_json"),
                             json_object_get(vector, "pbtxt"),
                             compat_binary(compat_unhex(compat_text(vector, "proto_hex")))};
    const bool is_derivable = json_is_true(json_object_get(vector, "text_derivable"));
    const bool is_undetectable = strstr("float_precision namedtuple range", name);
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        const json_t *reply = written(forms[i]);
        assert_int_equal(json_is_true(json_object_get(reply, "exact")),
                         is_derivable || is_undetectable);
        if (is_derivable)
            assert_string_equal(compat_text(reply, "text"), compat_text(vector, "text"));
        if (strcmp(name, "empty") != 0)
            assert_string_equal(outcome(forms[i]), outcome(forms[0]));
    }

    const char *config = outcome(json_object_get(vector, "text"));
    assert_string_equal(outcome(json_object_get(vector, "text_with_types")), config);
    if (*config != '{' && !strstr("empty repr range", name))
        fail_msg("%s: %s", name, config);
}

static void check_collision(const json_t *vector)
{
    const json_t *a = json_object_get(vector, "a");
    const json_t *b = json_object_get(vector, "b");
    assert_int_equal(strcmp(outcome(a), outcome(b)) == 0,
                     json_is_true(json_object_get(vector, "same_proto")));
    if (!strstr("numpy_float32 range float_rounding", compat_text(vector, "name")))
        assert_string_equal(compat_text(written(a), "text"), compat_text(written(b), "text"));
}

static void check_real(const json_t *vector)
{
    const char *theirs = test_file(compat_path(compat_text(vector, "text_file"))).data;
    const json_t *hyperparam =
        test_json("%s", test_file(compat_path(compat_text(vector, "proto_json_file"))).data);
    const char *ours = compat_text(written(hyperparam), "text");
    assert_contains(outcome_of_text(theirs), "\"readFrom\":\"params.txt\"");
    assert_contains(outcome(hyperparam), "\"readFrom\":\"Hyperparam\"");

    json_t *differing = test_json("[]");
    for (; *theirs && *ours; theirs = strchr(theirs, '\n') + 1, ours = strchr(ours, '\n') + 1)
        if (strncmp(theirs, ours, strcspn(theirs, "\n") + 1) != 0)
            json_array_append_new(differing, json_stringn(theirs, strcspn(theirs, " ")));
    assert_string_equal(theirs, ours);
    assert_json(differing, test_text(json_object_get(vector, "keys_not_derivable")));
}

static void every_vector_holds(void **state)
{
    (void)state;
    const json_t *vectors = compat_vectors("lingvo");
    assert_true(json_array_size(vectors) > 30);
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i);
        const char *kind = compat_text(vector, "kind");
        (strcmp(kind, "real") == 0        ? check_real
         : strcmp(kind, "collision") == 0 ? check_collision
                                          : check_to_text)(vector);
    }
}

static void a_float_in_json_is_not_narrowed(void **state)
{
    (void)state;
    assert_json(
        compat_reply("lingvo", "{'hyperparam': {'items': {'x': {'floatVal': 0.123456789012}}}}"),
        "{\"text\": \"x : 0.123456789012\\n\", \"exact\": true}");
}

static void values_are_read_by_their_spelling(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"x : 0", "0"},
        {"x : 1\nx : 1e-05", "0.00001"},
        {"x : -9007199254740993", "\"-9007199254740993\""},
        {"x : -inf", "\"-Infinity\""},
        {"\uFEFF# a comment\r\n\r\n  x:NoneType  \r\n", "null"},
        {"x : 1\rx : 2\r", "2"},
        {"x : '[1, 2]'", "\"[1, 2]\""},
        {"x : 'it\\'s \\\\ \\n\\''", "\"it's \\\\ \\\\n'\""},
        {"x : 'a  \n\n\n# b\nx : c'\n", "\"a  \\n\\n\\n# b\\nx : c\""},
        {"x : 'a\r\nb'\r\n", "\"a\\nb\""},
        {"x : 'a\r\nb'\n", "\"a\\r\\nb\""},
        {"x : ['\\xa0\\n', (1,), [], True]", "[\"\u00a0\\n\",{\"tupleVal\":[1]},[],true]"},
        {"x : [[1., 2.],\n [3., 4.]]", "[[1,2],[3,4]]"},
        {"x : {'k': 'a\nb'}", "{\"dictVal\":{\"k\":\"a\\nb\"}}"},
        {"x : {1: <Mode.A: 1>}", "{\"pairsVal\":[1,{\"textVal\":\"<Mode.A: 1>\"}]}"},
        {"x : Mode.TRAIN", "{\"enumVal\":\"Mode.TRAIN\"}"},
        {"x : type/a.b/C", "{\"typeVal\":\"a.b/C\"}"},
        {"x.dtype : float32", "{\"dtype\":{\"dtypeVal\":\"float32\"}}"},
        {"x.data_type : int32", "{\"data_type\":{\"dtypeVal\":\"int32\"}}"},
        {"x.a[dictVal] : 1\nx.b : 2", "{\"a[dictVal]\":1,\"b\":2}"},
        {"x.sub[a.b:c].n : 1", "{\"sub[a.b:c]\":{\"n\":1}}"},
        {"x.use_type : True\n\n\nx.use_type : bool", "{\"use_type\":true}"},
        {"x : 1\n\n\nx : False", "false"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_string_equal(
            outcome_of_text(rows[i][0]),
            scope_format(test_scope(), "{\"readFrom\":\"params.txt\",\"x\":%s}", rows[i][1]));
    assert_contains(outcome_of_text("model : 'a.B@/home/a.py:4'"), "\"model\":\"a.B\"");
    assert_contains(outcome_of_text("model : 'a.B@v2'"), "\"model\":\"a.B@v2\"");
    assert_contains(outcome_of_text("model : 'a.B@tag:4b'"), "\"model\":\"a.B@tag:4b\"");
}

static void what_hides_or_garbles_a_value_is_refused(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"a : 1\nb.lr : float32", "line 2, column 8: /b/lr: this names the value's type"},
        {"num_types : int64", "this names the value's type"},
        {"type_dropout : float32", "this names the value's type"},
        {"prototype : bool", "this names the value's type"},
        {"r : range", "use params.pbtxt"},
        {"a : [0, 1, ..., 9]", "left out the middle"},
        {"a : 'open\nb : 1\n", "line 1, column 5: /a: the string is not closed"},
        {"a : [1, 2", "expected ',' or the closing bracket"},
        {"a : [1] 2", "expected the end of the line"},
        {"a :", "expected a value"},
        {"a = 1", "expected ':' after the key"},
        {"a.Name : 1", "expected a parameter's name"},
        {"a : 1\na.b : 2", "/a: has both a value and parameters below it"},
        {"a.b : 2\na : 1", "/a: has both a value and parameters below it"},
        {"a : {}\na.b : 2", "/a: has both a value and parameters below it"},
        {"a : 1\n\n\na : int\nb : 2", "/b: expected the type of a value given above"},
        {"# nothing", "there are no parameters"},
        {"items { key: 'A' value {} }", "/A: a parameter's name has only lower-case"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_contains(outcome_of_text(rows[i][0]), rows[i][1]);

    struct buffer deep = {.scope = test_scope()};
    buffer_add(&deep, "a : ");
    for (int i = 0; i < 10000; i++)
        buffer_add(&deep, "(");
    assert_contains(outcome_of_text(buffer_text(&deep)), "nested more than 60 deep");
}

int lingvo_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_vector_holds),
        cmocka_unit_test(a_float_in_json_is_not_narrowed),
        cmocka_unit_test(values_are_read_by_their_spelling),
        cmocka_unit_test(what_hides_or_garbles_a_value_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
