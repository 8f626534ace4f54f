#include "api/transfer.h"

static struct test_process *validate(const char *events)
{
    return test_wait(
        test_spawn(WORDS("/usr/bin/python3", test_source("tests/api/openlineage.py"),
                         test_public("openlineage"), test_write("events.jsonl", events)),
                   NULL));
}

TEST(lineage_is_given_as_run_events)
{
    begin();
    const struct story story = tell_story();
    struct answer *page = ask(api, "GET /v1/nodes/%s/openlineage?limit=6", story.good);
    expect(page, 200,
           "{'items': [{'eventType': 'OTHER', 'inputs': [{'name': 'corpus/%s'}]}, {'eventType': "
           "'OTHER'},"
           " {'eventType': 'START'}, {'eventType': 'COMPLETE', 'outputs': [{'facets': {'symlinks': "
           "  {'identifiers': [{'namespace': 's3://data', 'name': 'encoded'}]}}}]},"
           " {'eventType': 'OTHER'}, {'eventType': 'OTHER', 'job': {'name': 'run/%s'}}, "
           "{'eventType': 'START'},"
           " {'eventType': 'RUNNING'}, {'eventType': 'START'},"
           " {'eventType': 'FAIL', 'run': {'facets': {'errorMessage': {'message': 'no memory'}}},"
           "  'outputs': [{'name': 'checkpoint/%s'}]}]}",
           id_in(story.base, "corpus"), id_in(story.base, "run"), story.good);
    assert_string_equal(text_at(page, "/items/8/run/runId"), text_at(page, "/items/9/run/runId"));
    assert_string_not_equal(text_at(page, "/items/7/run/runId"),
                            text_at(page, "/items/8/run/runId"));
    assert_int_equal(json_array_size(listed("eventType", "/v1/nodes/best/openlineage?limit=1")),
                     15);

    const char *events = test_cli(api, WORDS("export", "--openlineage", "best"))->out;
    assert_int_equal(count_of(events, "\n"), 15);
    assert_exit(validate(events), 0);
    const char *spoilt = replaced(events, "'runId':'", "'runId':'x");
    spoilt = replaced(replaced(spoilt, "'producer':'", "'producer':'a b"), "'eventTime':'",
                      "'eventTime':'x");
    const struct test_process *refusal = validate(replaced(spoilt, "'message':", "'massage':"));
    for (const char *const *fault =
             WORDS("not a 'uuid'", "not a 'uri'", "not a 'date-time'", "'message' is a required");
         *fault; fault++)
        assert_contains(refusal->out, *fault);
}

/* The last test of the program. */
TEST(the_second_registry_stops_cleanly)
{
    begin();
    test_stop(there);
}
