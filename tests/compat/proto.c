#include "compat/compat.h"

#include "config/formats/proto/base64.h"
#include "config/formats/proto/proto.h"

#include <stdlib.h>

static const struct proto_set *set;

static int compile(void **state)
{
    (void)state;
    const char *path = compat_compile(test_source("tests/compat"), "three.proto");
    struct error err;
    assert_ok(proto_set_open(test_scope(), test_file(path), &set, &err), err);
    return 0;
}

/* The tree's canonical form, or else the error's message. */
static const char *outcome(const char *type, const json_t *config)
{
    json_t *tree;
    struct error err;
    if (proto_read(test_scope(), proto_message_named(set, type), config, NULL, &tree, &err))
        return test_text(tree);
    return scope_text(test_scope(), bytes_of(err.message));
}

/* Python writes every 64-bit integer as a string. */
static bool agrees(json_t *ours, const json_t *python)
{
    size_t index;
    const char *key;
    json_t *child;
    json_array_foreach (ours, index, child)
        if (!agrees(child, json_array_get(python, index)))
            return false;
    json_object_foreach (ours, key, child)
        if (!agrees(child, json_object_get(python, key)))
            return false;
    if (json_array_size(ours) || json_object_size(ours))
        return json_array_size(ours) == json_array_size(python) &&
               json_object_size(ours) == json_object_size(python);
    if (json_is_number(ours) && json_is_string(python))
        return strcmp(test_text(ours), json_string_value(python)) == 0;
    return tree_equal(ours, python);
}

static void check_message(const json_t *message)
{
    const char *name = compat_text(message, "type");
    const struct proto_message *type = proto_message_named(set, name);
    const json_t *forms = json_object_get(message, "forms");
    json_t *tree;
    struct error err;
    assert_ok(proto_read(test_scope(), type, json_array_get(forms, 0), NULL, &tree, &err), err);
    if (!agrees(tree, json_object_get(message, "expected")))
        fail_msg("%s\nis not\n%s", test_text(tree),
                 test_text(json_object_get(message, "expected")));

    for (size_t i = 1; i < json_array_size(forms); i++)
        assert_string_equal(outcome(name, json_array_get(forms, i)), test_text(tree));
    assert_string_equal(outcome(name, test_json("%s", test_text(tree))), test_text(tree));
    if (strcmp(name, "test.Three") == 0) {
        struct buffer wire = {.scope = test_scope()};
        proto_write_binary(&wire, type, tree);
        assert_string_equal(test_text(compat_binary(buffer_bytes(&wire))),
                            test_text(json_array_get(forms, 0)));
    }
}

static void random_messages_agree_with_python_and_protoc(void **state)
{
    (void)state;
    const char *script = test_source("tests/compat/random_messages.py");
    const struct test_process *python =
        test_wait(test_spawn(WORDS("/usr/bin/python3", script, test_directory(), "120"), NULL));
    assert_exit(python, 0);
    const json_t *messages =
        test_json_lines(scope_format(test_scope(), "%s/out", python->directory));
    assert_int_equal(json_array_size(messages), 241);
    for (size_t i = 0; i < json_array_size(messages); i++)
        check_message(json_array_get(messages, i));
}

/* JSON with ' for ", or "0x" and a binary message in hex, or else text format. */
static const json_t *config_of(const char *input)
{
    if (*input == '{')
        return test_json("%s", test_quoted("%s", input));
    if (strncmp(input, "0x", 2) == 0)
        return compat_binary(compat_unhex(input + 2));
    return scope_json(test_scope(), json_string(input));
}

static void spellings_give_one_tree(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"test.Three", "{'oneInt64': '7', 'one_color': 1}", "{'one_color':'RED','one_int64':7}"},
        {"test.Three", "{'one_int32': 2.56e2, 'otherName': '-1'}",
         "{'one_int32':256,'renamed':-1}"},
        {"test.Three", "{'one_color': 'CRIMSON'}", "{'one_color':'RED'}"},
        {"test.Three", "{'one_uint64': 9007199254740993}", "{'one_uint64':'9007199254740993'}"},
        {"test.Three", "{'one_int64': 1152921504606847000}", "{'one_int64':1152921504606847000}"},
        {"test.Three", "{'one_uint64': 1e19}", "{'one_uint64':10000000000000000000}"},
        {"test.Three", "{'one_float': 0.10000000001}", "{'one_float':0.1}"},
        {"test.Three", "{'one_double': 0.10000000001}", "{'one_double':0.10000000001}"},
        {"test.Three", "{'one_float': 1.4e-45}", "{'one_float':1e-45}"},
        {"test.Three", "{'one_float': 1e-60, 'one_double': NaN}", "{'one_double':'NaN'}"},
        {"test.Three", "{'one_bytes': '-_8'}", "{'one_bytes':'+/8='}"},
        {"test.Three", "{'one_int32': 0, 'one_string': '', 'one_color': 0, 'two': null}", "{}"},
        {"test.Three", "{'many_bool': [], 'by_name': {}}", "{}"},
        {"test.Three", "{'maybe': 0, 'number': 0, 'two': {}}", "{'maybe':0,'number':0,'two':{}}"},
        {"test.Three", "{'by_number': {'-01': ''}}", "{'by_number':{'-1':''}}"},
        {"test.Three", "by_name {key: 'a' value: 1} by_name {key: 'a'}", "{'by_name':{'a':0}}"},
        {"test.Three", "one_int32: 0x10, one_int64: - 010; one_bool: t",
         "{'one_bool':true,'one_int32':16,'one_int64':-8}"},
        {"test.Three", "many_float: [1f, .5, 2., -INF, 1E+2]",
         "{'many_float':[1,0.5,2,'-Infinity',100]}"},
        {"test.Three", "\uFEFF# c\r\none_string: 'a' \"\\x62\\143\" '\\ud83d\\ude00' # d",
         "{'one_string':'abc\U0001F600'}"},
        {"test.Three", "\u00A0one_string:\u00A0'\u00A0'", "{'one_string':'\u00A0'}"},
        {"test.Three", "twos: [{}, <count: 1>] twos {}", "{'twos':[{},{'count':1},{}]}"},
        {"test.Three", "0x18011800", "{}"},
        {"test.Three", "0x92030208019203021801", "{'two':{'count':1,'flag':true}}"},
        {"test.Three", "0xb80101ba01020203", "{'many_int32':[1,2,3]}"},
        {"test.Two", "{'count': 5, 'flag': false}", "{'count':5,'flag':false}"},
        {"test.Known", "{'duration': '1.50s', 'int64Value': '0'}",
         "{'duration':'1.500s','int64_value':0}"},
        {"test.Known", "{'timestamp': '2024-03-01T01:30:00+02:00'}",
         "{'timestamp':'2024-02-29T23:30:00Z'}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        assert_string_equal(outcome(rows[i][0], config_of(rows[i][1])),
                            test_quoted("%s", rows[i][2]));
}

static void refusals_name_the_place_and_quote_no_value(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"test.Three", "{'two': {'cuont': 1}}",
         "/two/cuont: test.Two has no such field; it has count,"},
        {"test.Three", "two {\n  cuont: 1\n}",
         "line 2, column 3: /two/cuont: test.Two has no such"},
        {"test.Three", "0xf80701", "test.Three has no field number 127"},
        {"test.Three", "{'number': 1, 'word': 'hunter2'}", "number and word are both set"},
        {"test.Three", "number: 0 nested {}", "members of the oneof choice"},
        {"test.Three", "0xd00201da0200", "members of the oneof choice"},
        {"test.Three", "{'one_bool': true, 'oneBool': true}",
         "/oneBool: is also given as one_bool"},
        {"test.Three", "maybe: 1 maybe: 1", "/maybe: is given twice"},
        {"test.Three", "{'by_number': {'1': 'a', '01': 'b'}}",
         "/by_number/01: the key is given twice"},
        {"test.Three", "{'one_color': 'hunter2'}", "one of COLOR_UNSET = 0, RED = 1, BLUE = -2"},
        {"test.Three", "{'one_color': 9}", "/one_color: must be one of"},
        {"test.Three", "{'one_uint32': -1}", "must be a whole number that fits uint32"},
        {"test.Three", "one_uint64: 18446744073709551616", "fits uint64"},
        {"test.Three", "one_int32: 1.0", "fits int32"},
        {"test.Three", "one_bool: 2", "must be true or false"},
        {"test.Three", "one_float: 1e39", "must be a number that fits a float"},
        {"test.Three", "one_double: 010", "must be a number"},
        {"test.Three", "{'many_int32': [1, null]}", "/many_int32/1: must be a whole number"},
        {"test.Three", "{'one_bytes': 'hunter2!'}", "as base64"},
        {"test.Three", "one_string: '\\377'", "must be a string, in UTF-8"},
        {"test.Three", "one_string: hunter2", "line 1, column 13: /one_string: must be a string"},
        {"test.Three", "one_string: 'hunter2\n'", "the string is not closed"},
        {"test.Three", "one_string: 'C:\\data'", "invalid escape"},
        {"test.Three", "by_name {key: '\\0'}", "a key may not hold a NUL"},
        {"test.Three", "two { child {", "/two/child: the text ends before the closing '}'"},
        {"test.Three", "two { >", "expected the name of a field of test.Two"},
        {"test.Three", "0x7205616263", "truncated"},
        {"test.Three", "0x1a00", "/one_int32: is not encoded as int32"},
        {"test.Three", "0x18ffffffffffffffffff7f", "more than 64 bits"},
        {"test.Three", "base64:*", "not base64"},
        {"test.Old", "item { x: 1 }", "groups are not read"},
        {"test.Old", "[test.more]: 1", "the extension test.more is not read"},
        {"test.Known", "{'duration': '1m'}", "/duration: must be a valid google.protobuf.Duration"},
        {"test.Known", "duration {seconds: 1 nanos: -1}", "must be a valid"},
        {"test.Known", "{'timestamp': '2023-02-29T00:00:00Z'}", "must be a valid"},
        {"test.Known", "mask {paths: 'a,b'}", "must be a valid"},
        {"test.Known", "value {number_value: nan}", "must be a valid"},
        {"test.Known", "{'any': {'@type': 'x/y.Z'}}", "not in the descriptor set"},
        {"test.Known", "any { [x/y.Z] {} }", "not in the descriptor set"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const char *message = outcome(rows[i][0], config_of(rows[i][1]));
        assert_contains(message, rows[i][2]);
        assert_null(strstr(message, "hunter2"));
    }
}

static void limits_hold(void **state)
{
    (void)state;
    struct buffer text = {.scope = test_scope()};
    struct buffer wire = {.scope = test_scope()};
    size_t begun[1000];
    for (size_t i = 0; i < ARRAY_LEN(begun); i++) {
        buffer_add(&text, "child {");
        begun[i] = wire_begin(&wire, 10);
    }
    for (size_t i = ARRAY_LEN(begun); i--;)
        wire_end(&wire, begun[i]);
    assert_contains(outcome("test.Two", config_of(buffer_text(&text))), "nested more than 60 deep");
    assert_contains(outcome("test.Two", compat_binary(buffer_bytes(&wire))), "more than 60 deep");

    const size_t count = PROTO_MAX_VALUES + 1;
    wire.size = 0;
    wire_put_bytes(&wire, 33, (struct bytes){scope_alloc(test_scope(), count), count});
    assert_contains(outcome("test.Three", compat_binary(buffer_bytes(&wire))), "500000 values");
}

static void any_in_any_is_bounded(void **state)
{
    (void)state;
    struct buffer text = {.scope = test_scope()};
    struct buffer wire = {.scope = test_scope()};
    size_t begun[20];
    const char *url = "x/google.protobuf.Any";
    for (size_t i = 0; i < ARRAY_LEN(begun); i++) {
        buffer_format(&text, "[%s] {", url);
        wire_put_bytes(&wire, 1, bytes_of(url));
        begun[i] = wire_begin(&wire, 2);
    }
    const char *large = test_quoted("%*s", (int)(2 * MIB), "");
    buffer_format(&text, "value: '%s'", large);
    wire_put_bytes(&wire, 2, bytes_of(large));
    for (size_t i = ARRAY_LEN(begun); i--;) {
        buffer_add(&text, "}");
        wire_end(&wire, begun[i]);
    }
    const char *any = "google.protobuf.Any";
    assert_contains(outcome(any, config_of(buffer_text(&text))), "more than 32 MiB");
    assert_contains(outcome(any, compat_binary(buffer_bytes(&wire))), "more than 32 MiB");
}

static void bad_descriptor_sets_are_refused(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"73796e746178", "not a descriptor set"},
        {"0a0a620865646974696f6e73", "not editions"},
        {"0a1422120a014d120d0a01661801280b32042e612e42",
         "a.B is missing; give protoc --include_imports"},
        {"0a0a22030a014d22030a014d", "M is declared twice"},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const struct proto_set *opened;
        struct error err;
        assert_false(proto_set_open(test_scope(), compat_unhex(rows[i][0]), &opened, &err));
        assert_contains(err.message, rows[i][1]);
    }
}

static void built_in_descriptors_match_their_sources(void **state)
{
    (void)state;
    for (const char *const *path = test_glob(test_source("proto/*.proto")); *path; path++) {
        const char *built = scope_format(test_scope(), "%.*s.binpb",
                                         (int)(strlen(*path) - strlen(".proto")), *path);
        const char *fresh = compat_compile(test_source("proto"), basename(*path));
        if (!bytes_equal(test_file(built), test_file(fresh)))
            fail_msg("%s is out of date: run 'make descriptors'", built);
    }
}

int proto_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_messages_agree_with_python_and_protoc),
        cmocka_unit_test(spellings_give_one_tree),
        cmocka_unit_test(refusals_name_the_place_and_quote_no_value),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(any_in_any_is_bounded),
        cmocka_unit_test(bad_descriptor_sets_are_refused),
        cmocka_unit_test(built_in_descriptors_match_their_sources),
    };
    return cmocka_run_group_tests(tests, compile, NULL);
}
