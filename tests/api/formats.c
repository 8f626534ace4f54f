/* A database that any released version wrote must open, whole. tests/formats/ has a dump of each.
 */
#include "api/fixture.h"

static const char *restore(const char *format, const char *name)
{
    const char *database = new_database(api, name);
    const char *dump = test_source(test_quoted("tests/formats/%s.dump", format));
    assert_exit(test_wait(test_spawn(WORDS("pg_restore", "--no-owner", "--exit-on-error",
                                           "--dbname", database, dump),
                                     NULL)),
                0);
    return database;
}

/* Every definition, without the lines in which pg_dump gives psql a random key. */
static const char *definitions_in(const char *database)
{
    const struct test_process *dump =
        test_wait(test_spawn(WORDS("pg_dump", "--schema-only", database), NULL));
    assert_exit(dump, 0);
    struct buffer kept = {.scope = test_scope()};
    for (const char *line = dump->out, *end; (end = strchr(line, '\n')); line = end + 1)
        if (*line != '\\')
            buffer_append(&kept, line, (size_t)(end + 1 - line));
    return buffer_text(&kept);
}

TEST(a_new_and_an_upgraded_database_end_up_the_same)
{
    const char *upgraded = restore("1", "upgraded");
    test_stop(test_serve_on(upgraded));
    const char *definitions = definitions_in(upgraded);
    assert_contains(definitions, "CREATE TABLE public.node");
    assert_string_equal(definitions, definitions_in(api->database));

    const char *versions = "SELECT (array_agg(version ORDER BY version), (TABLE compatibility)) "
                           "FROM migration";
    assert_string_equal(test_sql(upgraded, versions), test_sql(api->database, versions));
}

/* Its servers refuse a version above 18 as they start, and once running reach all by functions. */
TEST(an_upgrade_leaves_nothing_for_a_server_of_the_first_format_to_call)
{
    const char *database = restore("1", "retired");
    test_stop(test_serve_on(database));
    assert_string_equal(test_sql(database, "SELECT max(version) > 18 FROM migration"), "t");
    assert_string_equal(test_sql(database, "SELECT count(*) FROM pg_proc WHERE proname IN "
                                           "('settings', 'facts', 'lock_for_writing') "
                                           "AND pronamespace = to_regnamespace(current_schema())"),
                        "0");
}

TEST(an_upgrade_keeps_what_users_have_built_on_the_reports)
{
    const char *database = restore("1", "reported");
    test_sql(database, "CREATE ROLE grafana; GRANT SELECT ON report_hourly, report_claims, "
                       "report_checkpoints TO grafana; CREATE VIEW ours AS TABLE report_claims");
    const char *report = "SELECT ((SELECT sum(models) FROM report_hourly),"
                         "        (SELECT array_agg(it ORDER BY id) FROM report_claims it),"
                         "        (SELECT array_agg(it ORDER BY id) FROM report_checkpoints it))";
    const char *before = test_sql(database, report);
    test_stop(test_serve_on(database));
    const char *as_grafana = test_quoted("%s&options=-crole%%3Dgrafana", database);
    assert_string_equal(test_sql(as_grafana, report), before);
    assert_string_not_equal(test_sql(database, "SELECT count(*) FROM ours"), "0");
}

TEST(the_first_format_opens)
{
    struct test_service *old = test_serve_on(restore("1", "format_1"));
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
