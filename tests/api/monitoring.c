/* The registry's totals, and a server's metrics. */
#include "api/fixture.h"

#include <stdlib.h>

static struct answer *stats(void)
{
    return expect_status(ask(api, "GET /v1/stats"), 200);
}

static int growth(const struct answer *before, const char *member)
{
    const char *pointer = test_quoted("/totals/%s", member);
    return (int)(number_at(stats(), pointer) - number_at(before, pointer));
}

TEST(totals_follow_the_registry_and_count_each_run_once)
{
    struct answer *before = stats();
    struct answer *first = claimed("a", "'epochs': 10");
    const char *id = saved(first, "'epoch': 4, 'bytes': 1000");
    assert_int_equal(growth(before, "bytes_held"), 1000);
    assert_true(number_at(stats(), "/totals/live_claims") >= 1);
    expect_status(end_claim(claim_in(first), "failed"), 200);

    for (int i = 0; i < 3; i++)
        expect(experiment("'epochs': 20"), i ? 200 : 201, "{'next': {'action': 'resume'}}");
    assert_int_equal(growth(before, "models"), 1);
    assert_int_equal(growth(before, "runs"), 2);
    assert_int_equal(growth(before, "checkpoints"), 1);
    assert_int_equal(growth(before, "hits"), 1);
    assert_int_equal(growth(before, "epochs_saved"), 4);

    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'bytes': 700}", id), 200);
    assert_int_equal(growth(before, "bytes_held"), 700);
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': true}", id), 200);
    assert_int_equal(growth(before, "bytes_held"), 0);

    /* Rolling up moves the counts, and changes none. */
    expect_status(ask(api, "GET /v1/nodes?limit=1"), 200);
    test_sql(api->database, "SELECT code.roll_up()");
    assert_int_equal(growth(before, "runs"), 2);
    assert_int_equal(growth(before, "hits"), 1);
    assert_string_equal(test_quoted("%.0f", number_at(stats(), "/totals/models")),
                        test_sql(api->database, "SELECT count(*) FROM model"));
    assert_string_equal(
        test_sql(api->database,
                 scope_format(test_scope(),
                              "SELECT (bytes, missing, outcome) FROM report_checkpoints made "
                              "JOIN report_claims ON node = run WHERE made.id = '%s'",
                              id)),
        "(700,t,failed)");
}

TEST(a_series_has_each_period_and_carries_what_is_held)
{
    test_sql(api->database, "INSERT INTO ledger (hour, runs, hits, bytes_added) VALUES "
                            "(hour_of(now()) - interval '9 days', 0, 0, 500), "
                            "(hour_of(now()) - interval '3 days', 4, 1, 20)");
    expect(ask(api, "GET /v1/stats?periods=5"), 200,
           "{'interval': 'day', 'series': [{'runs': 0, 'hit_rate': null, 'bytes_held': 500}, "
           "{'runs': 4, 'hit_rate': 0.25, 'bytes_held': 520, 'start': '~T00:00:00.000Z'}, "
           "{'runs': 0, 'bytes_held': 520}, {'hits': 0}, {'start': '~T00:00:00.000Z'}]}");
    assert_int_equal(count_at(ask(api, "GET /v1/stats?interval=hour&periods=1000"), "/series"),
                     1000);
    expect(ask(api, "GET /v1/stats?interval=month&periods=1"), 200,
           "{'series': [{'start': '~-01T00:00:00.000Z'}]}");
    expect_status(ask(api, "GET /v1/stats?interval=year"), 400);
    expect_status(ask(api, "GET /v1/stats?periods=0"), 400);

    struct test_process *process = test_cli(api, WORDS("stats"));
    assert_exit(process, 0);
    assert_contains(process->out, "25.0%");
}

static double sample(const char *name)
{
    const char *line = strstr(expect_status(ask(api, "GET /metrics"), 200)->text,
                              test_quoted("\nexpid_%s ", name));
    return line ? strtod(strchr(line, ' '), NULL) : 0;
}

TEST(metrics_count_requests_and_batches)
{
#define ROUTE "method='POST',route='/v1/experiments'"
    static const char *const rising[] = {
        "http_requests_total{" ROUTE ",status='2xx'}",
        "http_requests_total{method='',route='',status='4xx'}",
        "http_request_duration_seconds_count{" ROUTE "}",
        "http_request_duration_seconds_bucket{" ROUTE ",le='60'}",
        "pool_batch_jobs_bucket{pool='write',le='1'}",
        "models",
    };
    double before[ARRAY_LEN(rising)];
    for (size_t i = 0; i < ARRAY_LEN(rising); i++)
        before[i] = sample(rising[i]);
    experiment("'epochs': 1");
    expect_status(ask(api, "GET /v1/nothing"), 404);
    for (size_t i = 0; i < ARRAY_LEN(rising); i++) {
        /* A request is counted only after its reply has gone. */
        for (int tries = 0; tries < 600 && sample(rising[i]) == before[i]; tries++)
            clock_sleep(0.05);
        assert_int_equal((int)(sample(rising[i]) - before[i]), 1);
    }
    assert_int_equal((int)sample("pool_connections{pool='write'}"), 1);
}
