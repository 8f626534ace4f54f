#include "launch/launch.h"

#include "cli/launch/words.h"
#include "support/answer.h"
#include "support/process.h"

#define DIGEST_OF_X "sha256:2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"

static void secrets_are_masked_and_nothing_else_is(void **state)
{
    const struct {
        const char *const *words;
        const char *counted;
    } cases[] = {
        {WORDS("t", "--api-key", "a b", "--lr", "1"), "['t','--api-key','***','--lr','1']"},
        {WORDS("t", "--wandb.apiKey=a,b c"), "['t','--wandb.apiKey=***']"},
        {WORDS("env", "HF_TOKEN=a", "t"), "['env','HF_TOKEN=***','t']"},
        {WORDS("t", "--use-auth-token", "--fp16"), "['t','--use-auth-token','--fp16']"},
        {WORDS("t", "--use-auth-token", "x"), "['t','--use-auth-token','" DIGEST_OF_X "']"},
        {WORDS("t --no_password x"), "['t --no_password " DIGEST_OF_X "']"},
        {WORDS("t", "--eos-token", "a", "password", "b"), "['t','--eos-token','a','password','b']"},
        {WORDS("t", "--token", "x"), "['t','--token','" DIGEST_OF_X "']"},
        {WORDS("t", "--secret=x"), "['t','--secret=" DIGEST_OF_X "']"},
        {WORDS("t", "https://me:a@h/?sig=b&n=1"), "['t','https://h/?sig=***&n=1']"},
        {WORDS("t --password  \"a b\" -n 1;u --api-key a;v"),
         "['t --password  *** -n 1;u --api-key ***;v']"},
        {WORDS("PASSWORD=\"a b\" t o=password=a,n=1"), "['PASSWORD=*** t o=password=***,n=1']"},
        {WORDS("", "-", "=", "--password"), "['','-','=','--password']"},
    };
    const struct catalog *catalog;
    struct error err;
    (void)state;
    assert_ok(catalog_open(test_scope(), NULL, &catalog, &err), err);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_t *counted;
        assert_ok(words_counted(test_scope(), catalog_find(catalog, "default"), cases[i].words,
                                &counted, &err),
                  err);
        assert_json(counted, test_quoted("%s", cases[i].counted));
    }
}

static void placeholders_are_filled(void **state)
{
    const json_t *values = test_json("%s", test_quoted("{'a': '1', 'b': '{a} ;', 'none': ''}"));
    const char *const *filled;
    struct error err;
    (void)state;
    assert_ok(words_fill(test_scope(),
                         WORDS("t", "{a}{a}", "--x={b}", "--y={none}", "{none}", "${a} {c} {a} {"),
                         values, &filled, &err),
              err);
    const char *const *expected = WORDS("t", "11", "--x={a} ;", "", "${a} {c} 1 {");
    while (*expected)
        assert_string_equal(*filled++, *expected++);
    assert_null(*filled);

    assert_false(words_fill(test_scope(), WORDS("sh", "-c", "cat {b}"), values, &filled, &err));
    assert_contains(err.message, "{b} is not safe inside a script");
}

int test_words(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_masked_and_nothing_else_is),
        cmocka_unit_test(placeholders_are_filled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
