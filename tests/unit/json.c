#include "support/test.h"

#include "base/clock.h"
#include "base/number.h"
#include "config/canonical.h"
#include "config/formats/json.h"

#include <math.h>
#include <stdlib.h>

static const char *respell(struct bytes text)
{
    json_t *value;
    struct error err;
    if (json_read(test_scope(), text, &value, &err))
        return test_text(value);
    return scope_format(test_scope(), "refused: %s", err.message);
}

static void reads_what_people_and_python_write(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\uFEFF{\"b\": 5.0,\r\n \"a\": 5e0}", "{\"a\":5,\"b\":5}"},
        {"[NaN, Infinity, -Infinity, \"NaN\"]", "[\"NaN\",\"Infinity\",\"-Infinity\",\"NaN\"]"},
        {"[-0, -0.0, 1e-400]", "[0,0,0]"},
        {"[9007199254740992, 9007199254740993]", "[9007199254740992,\"9007199254740993\"]"},
        {"[100000000000000000000, -9300000000000000000]",
         "[100000000000000000000,-9300000000000000000]"},
        {"[\"\\\\\", NaN, \"\\\\\\\" NaN\", \"\"]", "[\"\\\\\",\"NaN\",\"\\\\\\\" NaN\",\"\"]"},
        {"1000000000000000000000", "\"1000000000000000000000\""},
        {"[1e-7, 1e-6, 1e21, 0.1, 123.456, 5e-324]", "[1e-7,0.000001,1e+21,0.1,123.456,5e-324]"},
        {"\"\\u0000\\u001f\\/\\\\ NaN\"", "\"\\u0000\\u001f/\\\\ NaN\""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(respell(bytes_of(cases[i][0])), cases[i][1]);
}

static void refusals_name_the_place_and_quote_no_value(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "line 1, column 1: the JSON ends too early"},
        {"{\"m\": {\"lr\": 1,\n \"l\\u0072\": 2}}", "line 2, column 10: /m/lr: duplicate key"},
        {"[NaN, NaN, {\"a/b\": 1e400}]",
         "line 1, column 24: /2/a~1b: the number overflows a double"},
        {"{\"a\\u0000\": 1}", "line 1, column 10: a key may not hold a NUL character"},
        {"{\"password\": hunter}", "line 1, column 19: /password: invalid token"},
        {"{\"a\": \"\xff\"}", "line 1, column 7: /a: invalid UTF-8; save the file as UTF-8"},
        {"{NaN: 1}", "line 1, column 4: string or '}' expected"},
        {"{\"a\": 1,}",
         "line 1, column 9: a value is missing, or the comma before this is one too many"},
        {"{'a': 1}", "line 1, column 2: JSON's strings take double quotes"},
        {"// note\n{}", "line 1, column 1: JSON has no comments"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(respell(bytes_of(cases[i][0])) + strlen("refused: "), cases[i][1]);
    assert_contains(respell((struct bytes){"[1\0]", 4}), "column 3: a NUL byte");
}

static struct bytes repeated(const char *open, const char *middle, const char *close, size_t count)
{
    struct buffer text = {.scope = test_scope()};
    for (size_t i = 0; i < count; i++)
        buffer_add(&text, open);
    buffer_add(&text, middle);
    for (size_t i = 0; i < count; i++)
        buffer_add(&text, close);
    return buffer_bytes(&text);
}

static void limits_hold(void **state)
{
    (void)state;
    assert_int_equal(strlen(respell(repeated("[", "", "]", 128))), 256);
    assert_contains(respell(repeated("[", "", "]", 129)), "column 129: nested more than 128");
    assert_contains(respell(repeated("{},", "", "", 2000000)), "too many values");
}

static void every_power_of_two_has_its_shortest_digits(void **state)
{
    (void)state;
    /* From Python's repr: each power's digits and a newline, from 2^-1074 up. */
    struct buffer all = {.scope = test_scope()};
    for (int power = -1074; power <= 1023; power++)
        buffer_format(&all, "%s\n", number_shortest(ldexp(1, power)).digits);
    const struct id digest = id_of(buffer_bytes(&all));
    assert_string_equal(id_hex(&digest).text,
                        "8084ec867302d358b7f4870a58c4435b5330c23c7a4bb2115494009d4b94546c");
    assert_string_equal(number_format(0x1p-24).text, "5.960464477539063e-8");
}

static void numbers_read_back_and_gain_no_digits(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        const uint64_t bits = test_random(&seed, 0x7FF0000000000000);
        double value;
        memcpy(&value, &bits, sizeof value);
        assert_true(strtod(number_format(value).text, NULL) == value);

        const char *digits = scope_format(
            test_scope(), "%llu7", 1 + (unsigned long long)test_random(&seed, 2ULL << i % 45));
        const int exponent = (int)test_random(&seed, 60) - 40;
        value = strtod(scope_format(test_scope(), "%se%d", digits, exponent), NULL);
        assert_string_equal(number_shortest(value).digits, digits);
    }
}

static void rfc_8785_pairs_hold(void **state)
{
    (void)state;
    const char *folder = test_public("rfc8785");
    const char *const *inputs = test_glob(scope_format(test_scope(), "%s/input/*", folder));
    const char *const *outputs = test_glob(scope_format(test_scope(), "%s/output/*", folder));
    for (size_t i = 0; inputs[i]; i++)
        assert_string_equal(respell(test_file(inputs[i])), test_file(outputs[i]).data);
}

static void must_accept_files_are_accepted(void **state)
{
    (void)state;
    const char *pattern = scope_format(test_scope(), "%s/y_*.json", test_public("json-accept"));
    for (const char *const *path = test_glob(pattern); *path; path++) {
        const char *result = respell(test_file(*path));
        if (strstr(*path, "duplicated_key"))
            assert_contains(result, "duplicate key");
        else if (strstr(*path, "null_in_key"))
            assert_contains(result, "a key may not hold a NUL");
        else
            assert_string_equal(respell(bytes_of(result)), result);
    }
}

static void broken_text_is_written_as_valid_json(void **state)
{
    (void)state;
    struct buffer out = {.scope = test_scope()};
    write_text(&out, NULL, "caf\xc3\xa9 \xc3");
    assert_string_equal(buffer_text(&out), "\"caf\u00e9 \uFFFD\"");
}

static void each_byte_is_written_alike_wherever_it_stands(void **state)
{
    (void)state;
    static const char padding[] = "abcdefghijklmnopq";
    for (int byte = 1; byte <= UINT8_MAX; byte++) {
        struct buffer alone = {.scope = test_scope()};
        write_text(&alone, NULL, scope_format(test_scope(), "%c", byte));
        for (int at = 0; padding[at]; at++) {
            struct buffer out = {.scope = test_scope()};
            write_text(&out, NULL,
                       scope_format(test_scope(), "%.*s%c%s", at, padding, byte, padding));
            assert_string_equal(buffer_text(&out),
                                scope_format(test_scope(), "\"%.*s%.*s%s\"", at, padding,
                                             (int)alone.size - 2, alone.data + 1, padding));
        }
    }
}

static void times_are_written_to_the_millisecond(void **state)
{
    (void)state;
    static const struct {
        struct timespec time;
        const char *text;
    } cases[] = {{{0, 0}, "1970-01-01T00:00:00.000Z"},
                 {{1798880461, 987654321}, "2027-01-02T09:01:01.987Z"},
                 {{1798880461, 5000000}, "2027-01-02T09:01:01.005Z"},
                 {{1798880462, 120000000}, "2027-01-02T09:01:02.120Z"}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(clock_timestamp(cases[i].time).text, cases[i].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_people_and_python_write),
        cmocka_unit_test(refusals_name_the_place_and_quote_no_value),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(every_power_of_two_has_its_shortest_digits),
        cmocka_unit_test(numbers_read_back_and_gain_no_digits),
        cmocka_unit_test(rfc_8785_pairs_hold),
        cmocka_unit_test(must_accept_files_are_accepted),
        cmocka_unit_test(broken_text_is_written_as_valid_json),
        cmocka_unit_test(each_byte_is_written_alike_wherever_it_stands),
        cmocka_unit_test(times_are_written_to_the_millisecond),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
