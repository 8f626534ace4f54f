/* Help, and mistakes that are caught before anything is sent. */
#include "cli/cli.h"

static void mistakes_are_named(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"checkpoint --uri /a", "set EXPID_RUN"},
        {"checkpoint ab --epoch 1", "--uri must"},
        {"checkpoint ab --uri /a --epoch ten", "--epoch takes a number"},
        {"checkpoint ab --uri /a --metric loss", "expected NAME=VALUE"},
        {"checkpoint ab --uri /a --metric loss=1,5", "loss must be a number"},
        {"checkpoint ab --uri /a --metric a=1 --metric a=2", "a is given twice"},
        {"checkpoint ab --uri /\xFF", "the uri is not UTF-8"},
        {"correct ab", "say what to correct"},
        {"correct ab --pin --unpin", "contradicts"},
        {"missing ab --ttl 5", "need --claim"},
        {"invalidate ab", "--reason"},
        {"cleanup --null", "needs --within"},
        {"cleanup --null --within ''", "--within takes"},
        {"label ab clgen", "expected SCHEME:VALUE"},
        {"show ''", "empty"},
        {"node thing $(: >empty.yaml) empty.yaml", "empty.yaml: the document must be an object"},
        {"token create a --role reader --expires-in 3w", "--expires-in takes"},
        {"note ab", "expected ID TEXT"},
        {"tag ab", "expected ID TAG..."},
        {"node a b c", "unexpected argument 'c'"},
        {"whoami -- --json", "unexpected argument '--json'"},
        {"claims --limit", "--limit needs a value"},
        {"claims --live=no", "--live takes no value"},
        {"id --content-id a --content-id b", "once each"},
        {"id --content-id a --data b", "not both"},
        {"id --data absent", "--data: absent: cannot be read"},
        {"id --content-id a --corpus a.yaml --corpus b.yaml", "once each"},
        {"register --content-id a absent.json", "cannot read absent.json"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_contains(cli_check(cli_shell("expid %s", cases[i][0]), 2)->err, cases[i][1]);
}

static void refusals_have_their_exit_status(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("refusals", 2, 0.1), "/ids/run");
    assert_contains(expid(2, "checkpoint", run, "--epoch", "3", "--uri", "/a")->err, "/epoch");
    assert_contains(expid(3, "show", "0123456789ab")->err, "0123456789ab");
    expid(3, "correct", "0123456789ab", "--pin");
    expid(5, "show", run, "--token", "wrong");
}

int usage_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(refusals_have_their_exit_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
