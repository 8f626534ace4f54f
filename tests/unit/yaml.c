/* The expected values are those of OmegaConf 2.3's loader and json.dumps, wherever they give one.
 */
#include "support/test.h"

#include "config/formats/document.h"

static const char *read_as(enum document_format format, struct bytes text)
{
    json_t *value;
    struct error err;
    if (document_read(test_scope(), text, format, &value, &err))
        return test_text(value);
    return scope_format(test_scope(), "refused: %s", err.message);
}

static const char *yaml(const char *text)
{
    return read_as(DOCUMENT_YAML, bytes_of(text));
}

#define assert_twins(cases)                                                                        \
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)                                                  \
    assert_string_equal(yaml((cases)[i][0]), test_text(test_json("%s", (cases)[i][1])))

static void scalars_are_typed_as_omegaconf_types_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[1e-4, 1E4, 1_0e1, 1.5e3, 1., .5, .5e+1, 1_.0e+1, -1.0]",
         "[0.0001, 10000, 100, 1500, 1, 0.5, 5, 10, -1]"},
        {"[.5e1, -.5, 1_e1, 1__0.0e1, 1e, 1e1.0, ._1]",
         "[\".5e1\", \"-.5\", \"1_e1\", \"1__0.0e1\", \"1e\", \"1e1.0\", \"._1\"]"},
        {"[1_000, +1, -0, 010, 0_7, 0x1F, -0b101, 1:30, -1:0:5, 1:30.5]",
         "[1000, 1, 0, 8, 7, 31, -5, 90, -3605, 90.5]"},
        {"[08, 0o17, 0X1F, 0:30, 1:60, 1:30e1]",
         "[\"08\", \"0o17\", \"0X1F\", \"0:30\", \"1:60\", \"1:30e1\"]"},
        {"[9007199254740993, 0xFFFFFFFFFFFFFFFF, 100_000_000_000_000_000_000]",
         "[9007199254740993, 18446744073709551615, 100000000000000000000]"},
        {"7900719925474099300:8", "474043195528445958008"},
        {"[.inf, -.INF, .NaN, -.nan, inf, nan]",
         "[Infinity, -Infinity, NaN, \"-.nan\", \"inf\", \"nan\"]"},
        {"[yes, Off, TRUE, y, n, tRue, 'no']",
         "[true, false, true, \"y\", \"n\", \"tRue\", \"no\"]"},
        {"{a: ~, b: , c: NULL, d: None, e: ''}",
         "{\"a\": null, \"b\": null, \"c\": null, \"d\": \"None\", \"e\": \"\"}"},
        {"[2001-01-01, '1', \"\\0\\U0001F600\"]", "[\"2001-01-01\", \"1\", \"\\u0000\U0001F600\"]"},
        {"[!!float 1e6, !!float 3, !!str 1, !!int '0o17', !!bool oN, !!null '', ! '1']",
         "[1000000, 3, \"1\", 15, true, null, 1]"},
    };
    assert_twins(cases);
}

static void a_whole_number_stays_apart_from_a_fraction(void **state)
{
    (void)state;
    json_t *list;
    struct error err;
    assert_ok(document_read(test_scope(), bytes_of("[1, 1.0]"), DOCUMENT_YAML, &list, &err), err);
    assert_true(json_is_integer(json_array_get(list, 0)));
    assert_true(json_is_real(json_array_get(list, 1)));
}

static void documents_equal_their_json_twins(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"# nothing\n", "null"},
        {"\uFEFF---\r\na: |\r\n  x\r\n  y\r\nb: 1\r\n...\r\n", "{\"a\": \"x\\ny\\n\", \"b\": 1}"},
        {"{0x10: a, on: b, ~: c, 2.0: d, 1e-5: e, 1e16: f, .inf: g, -0.0: h}",
         "{\"16\": \"a\", \"true\": \"b\", \"null\": \"c\", \"2.0\": \"d\", \"1e-05\": \"e\","
         " \"1e+16\": \"f\", \"Infinity\": \"g\", \"-0.0\": \"h\"}"},
        {"[&k 1.0, {*k : 2}]", "[1, {\"1.0\": 2}]"},
        {"[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {x: 0, <<: [*a, *b]}, {<<: *a, <<: *b, '<<': 3}]",
         "[{\"x\": 1, \"y\": 1}, {\"y\": 2, \"z\": 2}, {\"x\": 0, \"y\": 1, \"z\": 2},"
         " {\"x\": 1, \"y\": 2, \"z\": 2, \"<<\": 3}]"},
        {"[!!python/tuple [1, 2], !!omap [a: 1, 2: b], !!map {}]",
         "[[1, 2], [[\"a\", 1], [2, \"b\"]], {}]"},
    };
    assert_twins(cases);
    assert_string_equal(read_as(DOCUMENT_YAML, (struct bytes){"\xff\xfe[\0001\0]\0", 8}), "[1]");
}

static void other_tags_are_data_that_counts(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[!a 1, !b 1, !a [1]]",
         "[{\"<tag !a>\": \"1\"}, {\"<tag !b>\": \"1\"}, {\"<tag !a>\": [1]}]"},
        {"!!python/name:torch.nn.ReLU ''", "{\"<tag !!python/name:torch.nn.ReLU>\": \"\"}"},
        {"%TAG !e! tag:e,2000:\n--- !e!x {a: 1}", "{\"<tag !<tag:e,2000:x>>\": {\"a\": 1}}"},
        {"!!binary AA==", "{\"<tag !!binary>\": \"AA==\"}"},
    };
    assert_twins(cases);
}

static void an_alias_is_a_copy(void **state)
{
    (void)state;
    json_t *root;
    struct error err;
    const struct bytes text = bytes_of("[&a {b: {c: 1}}, *a, {<<: *a}]");
    assert_ok(document_read(test_scope(), text, DOCUMENT_YAML, &root, &err), err);
    json_object_clear(json_object_get(json_array_get(root, 0), "b"));
    assert_json(root, "[{\"b\": {}}, {\"b\": {\"c\": 1}}, {\"b\": {\"c\": 1}}]");
}

static void refusals_name_the_place_and_quote_no_value(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"m:\n  lr: 1\n  'lr': hunter", "line 3, column 3: /m/lr: duplicate key"},
        {"{1: hunter, '1': b}", "line 1, column 13: /1: duplicate key"},
        {"{1: hunter, 1.0: b}", "line 1, column 13: /1.0: duplicate key"},
        {"commit: 1234e567", "line 1, column 9: /commit: the number overflows a double"},
        {"a: [!!int hunter]", "line 1, column 5: /a/0: not a valid number"},
        {"a: !!bool hunter", "/a: not a valid boolean"},
        {"a: !!str [hunter]", "/a: the value is not of the kind that its tag names"},
        {"a: !!omap [hunter]", "/a/0: expected one key with its value"},
        {"a: *hunter", "line 1, column 4: /a: an alias with no anchor"},
        {"a: &x 1\nb: &x [*x]", "line 2, column 8: /b/0: an alias with no anchor"},
        {"a: {<<: hunter}", "/a/<<: only mappings without a tag can be merged"},
        {"a: {<<: !t {b: 1}}", "/a/<<: only mappings without a tag can be merged"},
        {"a: {{hunter}}", "line 1, column 5: /a: a key must be plain text or a number"},
        {"\"a\\0\": 1", "a key may not hold a NUL character"},
        {"<tag !a>: '1'", "keys of this form are kept for tagged values"},
        {"a: 1\n---\nb: 2", "line 2, column 1: a second document starts here"},
        {"a:\n\tb: hunter", "line 2, column 1: /a: a tab"},
        {"a: 'hunter\nb: 1", "while scanning a quoted scalar from line 1"},
        {"a:\u00A0hunter\nb: 1", "line 1, column 3: the YAML is invalid, probably because"},
        {"a: 1\nb: \xff", "line 2, column 4: invalid UTF-8"},
        {"a: \"\\ud800\"", "/a: invalid Unicode escape"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_contains(yaml(cases[i][0]), cases[i][1]);
        assert_null(strstr(yaml(cases[i][0]), "hunter"));
    }
}

static const char *repeat(const char *text, int count)
{
    struct buffer out = {.scope = test_scope()};
    while (count-- > 0)
        buffer_add(&out, text);
    return buffer_text(&out);
}

static const char *nested(int depth, const char *inner)
{
    return scope_format(test_scope(), "%s%s%s", repeat("[", depth), inner, repeat("]", depth));
}

static void depth_and_expansion_are_bounded(void **state)
{
    (void)state;
    assert_string_equal(yaml(nested(128, "1")), nested(128, "1"));
    assert_contains(yaml(nested(129, "1")), "column 129: nested more than 128 levels deep");
    assert_contains(yaml(repeat("- ", 100000)), "nested more than 128 levels deep");
    assert_contains(
        yaml(scope_format(test_scope(), "[&a %s, %s]", nested(64, "1"), nested(64, "*a"))),
        "nested more than 128 levels deep");

    struct buffer bomb = {.scope = test_scope()};
    buffer_add(&bomb, "- &0 x\n");
    for (int i = 0; i < 40; i++)
        buffer_format(&bomb, "- &%d [*%d, *%d]\n", i + 1, i, i);
    assert_contains(yaml(buffer_text(&bomb)), "would take more than 8 MiB");
    assert_contains(yaml(repeat("%TAG !a! b\n", 1001)), "more than 1000 %TAG directives");
    assert_contains(yaml(repeat("07", 1000)), "too long");
}

static void the_wrong_format_gets_advice(void **state)
{
    (void)state;
    assert_contains(read_as(DOCUMENT_JSON, bytes_of("{\"a\": 1 // one\n}")), "hjson.tool");
    assert_contains(read_as(DOCUMENT_JSON, bytes_of("# c\nlr: 1")), "application/yaml");
    assert_contains(read_as(DOCUMENT_JSON, bytes_of("lr = 1")), "If this is TOML");
    assert_contains(yaml("[job.a]\nlr = 1\n"), "If this is TOML");
    assert_null(strstr(read_as(DOCUMENT_JSON, bytes_of("{lr: 1}")), "looks like"));
}

static void real_files_read_alike_with_a_bom_and_crlf(void **state)
{
    (void)state;
    const char *pattern = scope_format(test_scope(), "%s/*.y*ml", test_public("configs"));
    for (const char *const *path = test_glob(pattern); *path; path++) {
        json_t *value;
        struct error err;
        assert_ok(document_load(test_scope(), *path, &value, &err), err);

        struct buffer saved = {.scope = test_scope()};
        buffer_add(&saved, "\uFEFF");
        for (const char *c = test_file(*path).data; *c; c++)
            buffer_append(&saved, *c == '\n' ? "\r\n" : c, *c == '\n' ? 2 : *c != '\r');
        assert_string_equal(yaml(buffer_text(&saved)), test_text(value));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_are_typed_as_omegaconf_types_them),
        cmocka_unit_test(a_whole_number_stays_apart_from_a_fraction),
        cmocka_unit_test(documents_equal_their_json_twins),
        cmocka_unit_test(other_tags_are_data_that_counts),
        cmocka_unit_test(an_alias_is_a_copy),
        cmocka_unit_test(refusals_name_the_place_and_quote_no_value),
        cmocka_unit_test(depth_and_expansion_are_bounded),
        cmocka_unit_test(the_wrong_format_gets_advice),
        cmocka_unit_test(real_files_read_alike_with_a_bom_and_crlf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
