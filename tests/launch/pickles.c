#include "launch/launch.h"

#include "config/formats/pickle.h"
#include "support/answer.h"

/* By Python 3.11: an instance with an enum, tuples, and one list under two names. */
static const char sample[] =
    "\200\002c__main__\012C\012q\000)\201q\001}q\002(X\001\000\000\000nq\003]q\004(K\000K\377M"
    "\000\001J\377\377\377\377\212\005\000\000\000\200\000\212\006\000\000\000\000\000\377\212"
    "\010\377\377\377\377\377\377\377\177\212\011\377\377\377\377\377\377\377\377\000\212\010"
    "\000\000\000\000\000\000\000\200eX\001\000\000\000kq\005c__main__\012K\012q\006X\001\000"
    "\000\000aq\007\205q\010Rq\011X\001\000\000\000lq\012]q\013G\077\370\000\000\000\000\000"
    "\000aX\001\000\000\000mq\014h\013X\001\000\000\000tq\015)K\001K\002\206q\016(K\001K\002K"
    "\003K\004tq\017\207q\020X\001\000\000\000dq\021}q\022(K\001NX\002\000\000\000\303\251q\023"
    "\210uX\001\000\000\000fq\024G\177\360\000\000\000\000\000\000ub.";

static void a_pickle_is_read_as_data(void **state)
{
    json_t *value;
    struct error err;
    (void)state;
    assert_ok(pickle_read(test_scope(), (struct bytes){sample, sizeof sample - 1}, &value, &err),
              err);
    assert_json(value, test_quoted("{'n': [0, 255, 256, -1, 2147483648, -1099511627776,"
                                   " '9223372036854775807', '18446744073709551615',"
                                   " '-9223372036854775808'], 'k': 'a', 'l': [1.5], 'm': [1.5],"
                                   " 't': [[], [1, 2], [1, 2, 3, 4]], 'd': {'1': null, 'é': true},"
                                   " 'f': 'Infinity'}"));
}

static void damage_is_survived(void **state)
{
    uint64_t seed = 1;
    (void)state;
    for (size_t round = 0; round < 20000; round++) {
        SCOPE(scope);
        json_t *value;
        struct error err;
        const size_t size = sizeof sample - 1;
        char *copy = scope_text(&scope, (struct bytes){sample, size});
        if (round < size)
            assert_false(pickle_read(&scope, (struct bytes){copy, round}, &value, &err));
        for (uint64_t edits = 1 + test_random(&seed, 3); edits > 0; edits--)
            copy[test_random(&seed, size)] = sample[test_random(&seed, size)];
        if (!pickle_read(&scope, (struct bytes){copy, size}, &value, &err))
            assert_contains(err.message, "pickle");
    }
}

static void depth_and_expansion_are_bounded(void **state)
{
    struct buffer deep = {.scope = test_scope()}, wide = {.scope = test_scope()};
    (void)state;
    buffer_add(&deep, "N");
    buffer_append(&wide, "Nq\0", 3);
    for (char i = 0; i < 100; i++) {
        buffer_add(&deep, "\x85");
        if (i < 50)
            buffer_append(&wide, (char[]){'h', i, '\x86', 'q', (char)(i + 1)}, 5);
    }
    /* A dict as a key is quoted, which doubles its backslashes each time. */
    struct buffer keys = {.scope = test_scope()};
    for (int i = 0; i < 2 * 40; i++)
        buffer_add(&keys, i < 40 ? "}" : i == 40 ? "NNs" : "Ns");
    for (struct buffer **pickle = (struct buffer *[]){&deep, &wide, &keys, NULL}; *pickle;
         pickle++) {
        json_t *value;
        struct error err;
        buffer_add(*pickle, ".");
        assert_false(pickle_read(test_scope(), buffer_bytes(*pickle), &value, &err));
        assert_contains(err.message, "too large");
    }
}

int test_pickles(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pickle_is_read_as_data),
        cmocka_unit_test(damage_is_survived),
        cmocka_unit_test(depth_and_expansion_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
