/* A database that any released version wrote must open, whole. tests/formats/ has a dump of each.
 */
#include "api/fixture.h"

static struct test_service *restore(const char *name)
{
    test_sql(api->database, test_quoted("CREATE DATABASE format_%s", name));
    const char *database = test_quoted("%s&dbname=format_%s", api->database, name);
    const char *dump = test_source(test_quoted("tests/formats/%s.dump", name));
    assert_exit(test_wait(test_spawn(WORDS("pg_restore", "--no-owner", "--exit-on-error",
                                           "--dbname", database, dump),
                                     NULL)),
                0);
    return test_serve_on(database);
}

TEST(the_first_format_opens)
{
    struct test_service *old = restore("1");
    assert_exit(test_cli(old, WORDS("verify")), 0);

    /* Beside the dump is what each call gave when it was made. A reply may gain members. */
    size_t index;
    json_t *seen;
    json_array_foreach (test_json_lines(test_source("tests/formats/1.jsonl")), index, seen) {
        struct answer *answer = ask(old, "%s", json_string_value(json_object_get(seen, "call")));
        if (!json_matches(expect_status(answer, 200)->json, json_object_get(seen, "reply")))
            fail_msg("%s now gives %s", answer->path, answer->text);
    }
    expect(ask(old, "POST /v1/runs/long/checkpoints {'epoch': 13, 'uri': '/runs/long/13'}"), 201,
           "{'epoch': 13}");
    test_stop(old);
}
