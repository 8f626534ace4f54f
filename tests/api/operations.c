/* The program that tests starting, stopping and losing the database. It takes a pattern too. */
#include "api/fixture.h"

#include <libpq-fe.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

static pid_t postmaster(void)
{
    return (pid_t)strtol(test_sql(api->database, "SELECT pg_read_file('postmaster.pid')"), NULL,
                         10);
}

static struct answer *finished_run(void)
{
    struct answer *run = experiment("'epochs': 10");
    saved(run, "'epoch': 10");
    return run;
}

static struct answer *look_up(const struct test_service *service, const struct answer *run)
{
    return ask_later(service, "GET /v1/models/%s/resume?epochs=10", id_in(run, "model"));
}

static void expect_outage(const struct test_service *service, const struct answer *run)
{
    struct answer *answers[] = {
        look_up(service, run),
        ask_later(service, "POST /v1/experiments %s", run->sent.data),
        ask_later(service, "GET /v1/nodes/%s", id_in(run, "model")),
        ask_later(service, "GET /v1/nodes/%s/descendants", id_in(run, "model")),
        ask_later(service, "POST /v1/explain %s", run->sent.data),
        ask_later(service, "POST /v1/runs/%s/checkpoints {'epoch': 1, 'uri': '%s'}",
                  id_in(run, "run"), fresh_uri()),
    };
    for (size_t i = 0; i < ARRAY_LEN(answers); i++) {
        assert_non_null(answer_header(expect_status(answer_await(answers[i]), 503), "retry-after"));
        assert_true(answers[i]->seconds < 10);
    }
    for (int tries = 0; ask(service, "GET /readyz")->status != 503; tries++) {
        assert_true(tries < 100);
        clock_sleep(0.1);
    }
    expect_status(ask(service, "GET /healthz"), 200);
}

/* Until it is back, the only other answer is 503. */
static void expect_recovery(const struct test_service *service, const struct answer *run)
{
    const double deadline = clock_now() + 60;
    const char *calls[] = {
        test_quoted("GET /v1/models/%s/resume?epochs=10", id_in(run, "model")),
        test_quoted("POST /v1/experiments %s", run->sent.data),
        test_quoted("POST /v1/explain %s", run->sent.data),
        "GET /readyz",
    };
    for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
        struct answer *answer;
        while ((answer = ask(service, "%s", calls[i]))->status == 503 && clock_now() < deadline)
            clock_sleep(0.1);
        assert_contains(expect_status(answer, 200)->text, i < 3 ? "\"done\"" : "\"ok\"");
    }
}

TEST(a_stalled_database_gives_503_until_it_moves_again)
{
    struct answer *run = finished_run();
    const pid_t database = postmaster();
    test_signal_tree(database, SIGSTOP);
    expect_outage(api, run);
    test_signal_tree(database, SIGCONT);
    expect_recovery(api, run);
}

TEST(a_database_that_is_gone_gives_503_until_it_is_back)
{
    struct answer *run = finished_run();
    struct test_service *other = test_serve_on(api->database);
    expect_recovery(other, run);
    test_stop(api);
    expect_outage(other, run);
    api = test_serve_in(api->data_dir);
    expect_recovery(other, run);
    test_stop(other);
}

TEST(what_was_acknowledged_survives_a_killed_database)
{
    struct answer *run = finished_run(), *writes[60];
    const pid_t database = postmaster();
    for (size_t i = 0; i < ARRAY_LEN(writes); i++)
        writes[i] =
            ask_later(api, "POST /v1/experiments {%s, 'model': {'seed': %zu}}", corpus(), i);
    answer_await(writes[0]);
    test_signal_tree(database, SIGKILL);
    expect_recovery(api, run);
    for (size_t i = 0; i < ARRAY_LEN(writes); i++)
        if (answer_await(writes[i])->status != 503)
            expect_status(ask(api, "GET /v1/nodes/%s", id_in(writes[i], "run")), 200);
}

TEST(claims_and_checkpoints_survive_a_killed_server)
{
    struct answer *run = claimed("a", "'epochs': 10");
    const char *kept = saved(run, "'epoch': 4");
    kill(api->process->pid, SIGKILL);
    test_wait(api->process);
    api = test_serve_in(api->data_dir);
    expect_offer(resume(run, "epochs=10"), "wait", kept);
    expect_status(heartbeat(claim_in(run)), 200);
}

static bool has_logged(struct test_process *process, const char *text)
{
    test_poll(process, 0.01);
    return strstr(process->err, text);
}

/* Registers an experiment whose body is held back until the file `gate` exists. Returns once the
 * server has asked for that body. */
static struct test_process *begin_upload(const struct test_service *service, const char *gate)
{
    static const char script[] =
        "{ until [ -e \"$0\" ]; do sleep 0.02; done; echo \"$1\"; } | "
        "curl -sv --noproxy '*' -X POST -T - --expect100-timeout 90 --oauth2-bearer " TEST_TOKEN
        " -H 'Content-Type: application/json' \"$2/v1/experiments\"";
    const char *body = test_quoted("{%s, 'model': {'epochs': 2, 'lr': 1}}", corpus());
    struct test_process *upload =
        test_spawn(WORDS("sh", "-c", script, gate, body, service->url), NULL);
    await(has_logged(upload, "< HTTP/1.1 100"));
    return upload;
}

/* At the signal, one request waits for a claim, one for its body, and one for the database. */
TEST(sigterm_finishes_the_requests_in_flight)
{
    struct answer *run = claimed("a", "'epochs': 10");
    struct test_service *other = test_serve_on(api->database);
    struct answer *waiter =
        ask_later(other, "GET /v1/models/%s/resume?epochs=10&wait=60", id_in(run, "model"));
    assert_false(answer_arrives(waiter, 0.1));
    const char *gate = test_quoted("%s/gate", test_directory());
    struct test_process *upload = begin_upload(other, gate);

    PGconn *locker = PQconnectdb(api->database);
    PQclear(PQexec(locker, "BEGIN; LOCK node IN SHARE MODE"));
    struct answer *write =
        ask_later(other, "POST /v1/experiments {%s, 'model': {'epochs': 3, 'lr': 1}}", corpus());
    await(answer_arrives(write, 0.01) ||
          *test_sql(api->database,
                    "SELECT 1 FROM pg_locks WHERE relation = 'node'::regclass AND NOT granted"));
    kill(other->process->pid, SIGTERM);
    await(has_logged(other->process, "finishing the requests in flight"));
    const bool was_in_flight = !answer_arrives(write, 0.1);
    PQfinish(locker);
    assert_true(was_in_flight);
    expect_status(answer_await(write), 201);

    assert_int_equal(mkdir(gate, 0700), 0);
    assert_contains(test_wait(upload)->err, "< HTTP/1.1 201");
    assert_true(answer_arrives(waiter, 20));
    expect(waiter, 200, "{'action': 'wait'}");
    assert_exit(test_wait(other->process), 0);
    const json_t *ids = json_object_get(test_json("%s", upload->out), "ids");
    expect_status(ask(api, "GET /v1/nodes/%s", json_string_value(json_object_get(ids, "run"))),
                  200);
}

TEST(several_servers_migrate_one_database_at_once)
{
    const char *database = new_database(api, "shared");
    struct test_service *servers[4];
    for (size_t i = 0; i < ARRAY_LEN(servers); i++)
        servers[i] = test_serve_later("--database", database);
    for (size_t i = 0; i < ARRAY_LEN(servers); i++)
        expect_status(ask(test_await_listening(servers[i]), "POST /v1/experiments {%s}", corpus()),
                      i ? 200 : 201);
    for (size_t i = 0; i < ARRAY_LEN(servers); i++)
        test_stop(servers[i]);
    const char *versions = "SELECT array_agg(version ORDER BY version) FROM migration";
    assert_string_equal(test_sql(database, versions), test_sql(api->database, versions));
}

static void run_to_success(const char *const *words)
{
    assert_exit(test_wait(test_spawn(words, NULL)), 0);
}

/* The new cluster's transaction IDs start afresh, below those of the old one. */
TEST(the_history_goes_on_from_its_cursor_after_a_restore)
{
    test_sql(
        api->database,
        "DO $$ BEGIN FOR i IN 1..5000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$");
    struct answer *run = finished_run();
    const char *cursor = text_at(ask(api, "GET /v1/events?order=newest"), "/cursor");
    const char *before = saved(run, "'epoch': 1"), *dump = test_write("dump", "");
    run_to_success(WORDS("pg_dump", "--format=custom", "--file", dump, api->database));

    struct test_service *cluster = test_serve();
    const char *database = new_database(cluster, "restored");
    run_to_success(WORDS("pg_restore", "--dbname", database, dump));
    struct test_service *restored = test_serve_on(database);
    const char *after =
        text_at(ask(restored, "POST /v1/runs/%s/checkpoints {'epoch': 2, 'uri': '%s'}",
                    id_in(run, "run"), fresh_uri()),
                "/id");
    expect(ask(restored, "GET /v1/events?cursor=%s", cursor), 200,
           "{'items': [{'node': '%s'}, {'node': '%s'}]}", before, after);
    expect_recovery(restored, run);
    test_stop(restored);
    test_stop(cluster);
}

static void expect_no_start(const char *database, const char *cause)
{
    const struct test_process *refused =
        test_wait(test_serve_later("--database", database)->process);
    assert_in_range(refused->status, 1, 127);
    assert_contains(refused->err, cause);
    assert_null(strstr(refused->err, "listening"));
}

TEST(a_database_that_needs_a_newer_release_is_refused)
{
    const char *database = new_database(api, "newer");
    test_stop(test_serve_on(database));
    test_sql(database, "SET client_min_messages = warning; CALL retire_versions_before(10000)");
    expect_no_start(database, "newer");
}

TEST(a_database_with_unsafe_settings_is_refused)
{
    test_sql(api->database, "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    expect_no_start(test_quoted("%s&dbname=latin", api->database), "must be UTF8");

    const char *database = new_database(api, "strict");
    test_sql(database, "ALTER DATABASE strict SET default_transaction_isolation = serializable");
    expect_no_start(database, "must be 'read committed'");
}

TEST(a_failed_migration_changes_nothing)
{
    const char *database = new_database(api, "occupied");
    test_sql(database, "CREATE TABLE report_hourly ()");
    expect_no_start(database, "applying sql/");
    assert_string_equal(test_sql(database, "SELECT array_agg(relname) FROM pg_stat_user_tables"),
                        "{report_hourly}");
}

TEST(a_directory_or_port_in_use_is_refused_and_its_user_left_alone)
{
    const struct test_process *refused =
        test_wait(test_serve_later("--data-dir", api->data_dir)->process);
    assert_in_range(refused->status, 1, 127);
    assert_contains(refused->err, api->data_dir);

    const char *address = api->url + strlen("http://");
    refused = test_wait(
        test_spawn(WORDS(test_program(), "serve", "--listen", address, "--database", api->database),
                   WORDS("EXPID_ADMIN_TOKEN=" TEST_TOKEN)));
    assert_in_range(refused->status, 1, 127);
    assert_contains(refused->err, address);
    experiment("'epochs': 1");
}

int main(int count, char **arguments)
{
    return fixture_run(count > 1 ? arguments[1] : NULL, false);
}
