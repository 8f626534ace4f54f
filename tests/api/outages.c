/* What a training must survive: a service that is away, and a database with a DBA's settings. */
#include "api/fixture.h"

#include <signal.h>

#define ASK_FOR(holder, ttl)                                                                       \
    "POST /v1/experiments {%s, 'model': {'epochs': 2}, 'claim': {'holder': '" holder               \
    "', 'ttl': " ttl "}}"

static struct answer *when_back(const struct test_service *service, const char *call)
{
    struct answer *answer;
    for (int tries = 0; (answer = ask(service, "%s", call))->status == 503; tries++) {
        assert_true(tries < 600);
        clock_sleep(0.1);
    }
    return answer;
}

/* Moves the clock and every claim back, as if no server had run for an hour. */
static void let_an_hour_pass(const char *database)
{
    test_sql(database, "UPDATE claim_clock SET ticked = ticked - interval '1 hour';"
                       "UPDATE claim SET expires = expires - interval '1 hour'");
}

TEST(time_in_which_no_server_ran_does_not_count_against_a_claim)
{
    const char *database = new_database(api, "downtime");
    struct test_service *service = test_serve_on(database);
    const char *dead_corpus = corpus();
    expect_status(ask(service, ASK_FOR("dead", "60"), dead_corpus), 201);
    test_sql(database, "UPDATE claim SET expires = now() - interval '1 minute'");
    fresh_corpus();
    const char *claim = claim_in(ask(service, ASK_FOR("healthy", "60"), corpus()));
    kill(service->process->pid, SIGKILL);
    test_wait(service->process);
    let_an_hour_pass(database);
    assert_string_equal(
        test_sql(database, "SELECT array_agg(holder) FROM code.claim_shown WHERE live"),
        "{healthy}");

    service = test_serve_on(database);
    expect(ask(service, ASK_FOR("waiter", "60"), corpus()), 200, "{'next': {'action': 'wait'}}");
    expect(ask(service, ASK_FOR("waiter", "60"), dead_corpus), 200,
           "{'next': {'action': 'start'}}");
    assert_string_equal(test_sql(database,
                                 "SELECT expires BETWEEN now() AND now() + interval '1 minute' "
                                 "FROM claim WHERE holder = 'healthy'"),
                        "t");
    expect(ask(service, "POST /v1/claims/%s/heartbeat {}", claim), 200, "{'live': true}");
    test_stop(service);
}

TEST(nor_does_time_in_which_the_server_was_frozen)
{
    const char *database = new_database(api, "frozen");
    struct test_service *service = test_serve_on(database);
    expect_status(ask(service, ASK_FOR("healthy", "600"), corpus()), 201);
    kill(service->process->pid, SIGSTOP);
    clock_sleep(0.5); /* A tick may be on its way. */
    let_an_hour_pass(database);
    kill(service->process->pid, SIGCONT);
    expect(when_back(service, test_quoted(ASK_FOR("waiter", "60"), corpus())), 200,
           "{'next': {'action': 'wait'}}");
    test_stop(service);
}

/* The trigger makes each registration slow, notes how it commits, and raises what it is told to. */
static struct test_service *serve_with_a_trigger(const char *name, const char *settings)
{
    const char *database = new_database(api, name);
    test_sql(database, settings);
    struct test_service *service = test_serve_on(database);
    test_sql(
        database,
        "SET statement_timeout = 0; SET lock_timeout = 0;"
        "CREATE TABLE noted (setting text); CREATE TABLE raised (state text);"
        "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        "    IF EXISTS (TABLE raised) THEN RAISE USING ERRCODE = (TABLE raised); END IF;"
        "    INSERT INTO noted SELECT current_setting('synchronous_commit') FROM pg_sleep(0.6);"
        "    RETURN NULL; END $$;"
        "CREATE TRIGGER note AFTER INSERT ON profile EXECUTE FUNCTION note();"
        "CREATE TRIGGER note AFTER INSERT ON claim EXECUTE FUNCTION note()");
    return service;
}

TEST(writes_commit_durably_and_finish_whatever_the_database_s_defaults)
{
    struct test_service *service =
        serve_with_a_trigger("hasty", "ALTER DATABASE hasty SET synchronous_commit = off;"
                                      "ALTER DATABASE hasty SET statement_timeout = '500ms';"
                                      "ALTER DATABASE hasty SET lock_timeout = '50ms'");
    struct test_process *locker = test_spawn(
        WORDS("psql", service->database, "-c", "SET statement_timeout = 0; SET lock_timeout = 0",
              "-c", "BEGIN", "-c", "LOCK claim IN SHARE MODE", "-c", "\\echo locked", "-c",
              "SELECT pg_sleep(1)"),
        NULL);
    while (!strstr(locker->out, "locked"))
        assert_false(test_poll(locker, 0.02) && !strstr(locker->out, "locked"));

    /* One is a single statement, and the other a transaction of several. */
    expect(ask(service, ASK_FOR("a", "60"), corpus()), 201, "{'next': {'action': 'start'}}");
    expect_status(ask(service, "PUT /v1/profiles/ours {'extends': 'default'}"), 201);
    assert_string_equal(test_sql(service->database, "SELECT array_agg(setting) FROM noted"),
                        "{on,on}");
    test_stop(service);
}

TEST(an_error_that_may_pass_is_503)
{
    struct test_service *service = serve_with_a_trigger("flaky", "SELECT 1");
    for (const char *const *code =
             WORDS("08006", "25006", "25P03", "40001", "40P01", "53100", "53200", "53300", "55006",
                   "55P03", "57014", "57P01", "58030", "72000");
         *code; code++) {
        test_sql(service->database,
                 scope_format(test_scope(), "DELETE FROM raised; INSERT INTO raised VALUES ('%s')",
                              *code));
        expect_status(ask(service, ASK_FOR("a", "60"), corpus()), 503);
    }
    test_sql(service->database, "DELETE FROM raised");
    expect(ask(service, ASK_FOR("a", "60"), corpus()), 200, "{'next': {'action': 'start'}}");
    test_stop(service);
}

static size_t count_in_log(struct test_service *service, const char *text)
{
    size_t count = 0;
    for (const char *at = service->process->err; (at = strstr(at, text)); at++)
        count++;
    return count;
}

TEST(a_heartbeat_is_logged_only_if_it_fails_or_for_debugging)
{
    const char *claim = claim_in(claimed("a", "'epochs': 1"));
    for (size_t is_debug = 0; is_debug < 2; is_debug++) {
        struct test_service *service = test_serve_with(
            api->database, is_debug ? WORDS("--log-level", "debug") : WORDS("--log-level", "info"));
        expect_status(ask(service, "POST /v1/claims/%s/heartbeat {}", claim), 200);
        expect_status(ask(service, "POST /v1/claims/" UNKNOWN_ID "/heartbeat {}"), 404);
        expect_status(ask(service, "GET /readyz"), 200);
        test_stop(service);
        assert_int_equal(count_in_log(service, "/heartbeat"), 1 + is_debug);
        assert_int_equal(count_in_log(service, "/readyz"), is_debug);
    }
    assert_contains(test_cli(NULL, WORDS("serve", "--log-level", "loud"))->err, "must be debug");
}
