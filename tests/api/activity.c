/* The history by day, author and action, and the lists of attempts. */
#include "api/fixture.h"

static void count_history(void)
{
    test_sql(api->database, "SELECT code.tally_activity(code.settled())");
}

/* Registers a run that `adopt` then dates back, with one checkpoint. */
static const char *adopted_at(const char *time)
{
    const struct answer *made = experiment("'epochs': 1, 'at': '%s'", time);
    const char *run = id_in(made, "run"), *result = saved(made, "'epoch': 1");
    expect(experiment("'epochs': 1, 'at': '%s'", time), 200, "{'next': {'action': 'done'}}");
    count_history();
    expect_status(
        ask(api,
            "POST /v1/runs/%s/attempts {'source': 'a', 'holder': 'h', 'outcome': 'finished', "
            "'started': '%s', 'ended': '%s', 'checkpoints': {'%s': '%s'}}",
            run, time, time, result, time),
        201);
    return result;
}

TEST(days_begin_in_the_reader_s_time_zone_and_follow_an_adoption)
{
    const char *early = adopted_at("2011-03-01T12:00:00Z"),
               *late = adopted_at("2011-03-01T18:40:00Z");
    const char *path = "GET /v1/activity?action=node.created&until=2011-03-03&limit=1&utc_offset=";
    expect(ask(api, "%s0", path), 200,
           "{'items': [{'day': '2011-03-01T00:00:00.000Z', 'count': 2, 'node': '%s'}]}", late);
    expect(ask(api, "%s330", path), 200,
           "{'items': [{'day': '2011-03-01T18:30:00.000Z', 'count': 1, 'type': 'checkpoint'}]}");
    expect_status(ask(api, "%s7", path), 400);

    const char *events = "GET /v1/events?type=checkpoint&since=2011-03-01&until=";
    expect(ask(api, "%s2011-03-01T18:40:00Z", events), 200, "{'items': [{'node': '%s'}]}", early);
    expect(ask(api, "%s2011-03-02&order=newest", events), 200,
           "{'items': [{'node': '%s'}, {'node': '%s'}]}", late, early);
    assert_string_equal(test_sql(api->database, "SELECT (sum(runs), sum(hits)) FROM report_hourly "
                                                "WHERE time::date = '2011-03-01'"),
                        "(2,2)");
}

TEST(pages_of_activity_count_each_event_once)
{
    experiment("'epochs': 1");
    count_history();
    claimed("a", "'epochs': 2");
    double total = 0;
    for (const char *cursor = "0"; cursor;) {
        const struct answer *page =
            expect_status(ask(api, "GET /v1/activity?limit=3&cursor=%s", cursor), 200);
        for (size_t i = 0; i < count_at(page, "/items"); i++)
            total += number_at(page, test_quoted("/items/%zu/count", i));
        cursor = strstr(page->text, "\"next\":null") ? NULL : text_at(page, "/next");
    }
    assert_string_equal(test_quoted("%.0f", total),
                        test_sql(api->database, "SELECT count(*) FROM code.history"));
}

TEST(attempts_are_listed_by_state_and_newest_first)
{
    const struct answer *first = claimed("a", "'epochs': 1");
    expect_status(end_claim(claim_in(first), "failed"), 200);
    claimed("b", "'epochs': 1");
    const char *path = test_quoted("GET /v1/claims?node=%s", id_in(first, "model"));
    struct answer *page = ask(api, "%s&order=newest&limit=1", path);
    expect(page, 200, "{'items': [{'holder': 'b'}]}");
    expect(ask(api, "%s&order=newest&cursor=%s", path, text_at(page, "/next")), 200,
           "{'items': [{'holder': 'a'}]}");
    expect(ask(api, "%s&state=failed", path), 200, "{'items': [{'holder': 'a'}]}");
    expect(ask(api, "%s&state=running", path), 200, "{'items': [{'holder': 'b'}]}");
    assert_int_equal(count_at(ask(api, "%s&state=expired", path), "/items"), 0);
    expect_status(ask(api, "%s&state=lost", path), 400);
}
