/* `expid serve` with no set-up: the private PostgreSQL, the data directory and the admin token. */
#include "support/service.h"

#include "base/clock.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REGISTER "POST /v1/experiments {'corpus': {'content_id': 'kept'}}"

static const char *below(const char *directory, const char *name)
{
    return scope_format(test_scope(), "%s/%s", directory, name);
}

static struct test_process *run(const char *const *words)
{
    return test_wait(test_spawn(words, NULL));
}

static unsigned mode_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 07777;
}

static pid_t postmaster(const char *data_dir)
{
    return (pid_t)strtol(test_file(below(data_dir, "postgres/postmaster.pid")).data, NULL, 10);
}

static void await_path(const char *path, bool exists)
{
    for (const double deadline = clock_now() + 60; (access(path, F_OK) == 0) != exists;) {
        assert_true(clock_now() < deadline);
        clock_sleep(0.002);
    }
}

static struct answer *register_when_back(const struct test_service *service)
{
    struct answer *answer = ask(service, REGISTER);
    for (const double end = clock_now() + 60; answer->status == 503 && clock_now() < end;) {
        clock_sleep(0.05);
        answer = ask(service, REGISTER);
    }
    return answer;
}

static const char *refusal(const char *data_dir)
{
    struct test_process *server = test_wait(test_serve_later("--data-dir", data_dir)->process);
    assert_in_range(server->status, 1, 6);
    return server->err;
}

/* Awaits a server that was not started by test_serve. */
static struct test_service *served_by(struct test_process *process)
{
    struct test_service *service = SCOPE_NEW(test_scope(), struct test_service);
    service->process = process;
    return test_await_listening(service);
}

static void need_root(void)
{
    if (geteuid() != 0) {
        print_message("skipped: only root can run PostgreSQL as another user\n");
        skip();
    }
}

static void awkward_names_work_and_the_database_stops_on_exit(void **state)
{
    (void)state;
    const char *const names[] = {"it's a \"dir\" $HOME%20\\&é", "a,b",
                                 scope_format(test_scope(), "%0200d/%0200d", 1, 2)};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *data_dir = below(test_directory(), names[i]);
        struct test_service *owner = test_serve_in(data_dir);
        struct test_service *second = test_serve_on(owner->database);
        expect_status(ask(owner, REGISTER), 201);
        expect_status(ask(second, REGISTER), 200);
        test_stop(second);

        const pid_t pid = postmaster(data_dir);
        test_stop(owner);
        assert_int_equal(kill(pid, 0), -1);
    }
}

static void the_database_is_durable_private_and_not_shared(void **state)
{
    (void)state;
    struct test_service *service = test_serve();
    assert_string_equal(test_sql(service->database,
                                 "SELECT string_agg(setting, ',' ORDER BY name) FROM pg_settings "
                                 "WHERE name IN ('fsync', 'listen_addresses', 'server_encoding', "
                                 "'synchronous_commit')"),
                        "on,,UTF8,on");
    assert_int_equal(mode_of(below(service->data_dir, "postgres")), 0700);
    assert_contains(refusal(service->data_dir), "another server is using this directory");
    expect_status(ask(service, REGISTER), 201);

    test_sql(
        service->database,
        "DO $$ BEGIN FOR i IN 1..130 LOOP RAISE LOG '%', repeat('x', 100000); END LOOP; END $$");
    test_stop(service);
    assert_true(test_file(below(service->data_dir, "postgres.log")).size +
                    test_file(below(service->data_dir, "postgres.log.1")).size <
                9 * MIB);
}

static void it_recovers_from_kill_9_of_either_or_both(void **state)
{
    (void)state;
    struct test_service *service = test_serve();
    const char *data_dir = service->data_dir;
    expect_status(ask(service, REGISTER), 201);

    kill(postmaster(data_dir), SIGKILL);
    while (!strstr(service->process->err, "database.restart"))
        assert_false(test_poll(service->process, 0.02));
    expect_status(register_when_back(service), 200);

    kill(service->process->pid, SIGKILL);
    service = test_serve_in(data_dir);
    expect_status(ask(service, REGISTER), 200);

    test_signal_tree(service->process->pid, SIGSTOP);
    test_signal_tree(service->process->pid, SIGKILL);
    service = test_serve_in(data_dir);
    expect_status(ask(service, REGISTER), 200);

    /* With no server to follow it, PostgreSQL does not stay behind. */
    kill(service->process->pid, SIGKILL);
    await_path(below(data_dir, "postgres/postmaster.pid"), false);
}

static void it_recovers_from_kill_9_during_initdb(void **state)
{
    (void)state;
    for (int kills_initdb = 0; kills_initdb <= 1; kills_initdb++) {
        const char *data_dir = below(test_directory(), "data");
        const pid_t first = test_serve_later("--data-dir", data_dir)->process->pid;
        await_path(below(data_dir, "postgres.new/global/pg_control"), true);
        if (kills_initdb) {
            test_signal_tree(first, SIGSTOP);
            test_signal_tree(first, SIGKILL);
        }
        kill(first, SIGKILL);

        struct test_service *service = test_serve_in(data_dir);
        expect_status(ask(service, REGISTER), 201);
        test_stop(service);
    }
}

/* A terminal signals the whole process group. */
static void ctrl_c_lets_a_request_reach_the_database(void **state)
{
    (void)state;
    struct test_service *service =
        served_by(test_spawn(WORDS("setsid", test_program(), "serve", "--listen", "127.0.0.1:0",
                                   "--data-dir", below(test_directory(), "data")),
                             WORDS("EXPID_ADMIN_TOKEN=" TEST_TOKEN)));
    const char *body = test_quoted("{'corpus': {'content_id': 'slow'}}%100000s", "");
    struct answer *slow =
        ask_exactly(service, (struct question){"POST", "/v1/experiments", bytes_of(body),
                                               .bytes_a_second = 60000});
    assert_false(answer_arrives(slow, 0.5));
    assert_int_equal(kill(-service->process->pid, SIGINT), 0);
    expect_status(answer_await(slow), 201);
    assert_exit(test_wait(service->process), 0);
}

static void a_database_that_has_vanished_is_not_replaced_by_an_empty_one(void **state)
{
    (void)state;
    struct test_service *service = test_serve();
    const char *data_dir = service->data_dir;
    test_stop(service);
    assert_int_equal(rename(below(data_dir, "postgres"), below(data_dir, "postgres.old")), 0);
    assert_contains(refusal(data_dir), "postgres/ is gone");

    assert_exit(test_cli(NULL, WORDS("database", "--data-dir", data_dir, "--new", "--", "true")),
                0);
    test_stop(test_serve_in(data_dir));
}

static void a_failure_to_start_names_its_cause(void **state)
{
    (void)state;
    struct test_service *service = test_serve();
    test_stop(service);
    const char *cluster = below(service->data_dir, "postgres");

    assert_exit(run(WORDS("sh", "-c", "echo nonsense=1 >>\"$0/postgresql.conf\"", cluster)), 0);
    assert_contains(refusal(service->data_dir), "postgresql.conf\" contains errors");
    assert_exit(run(WORDS("sh", "-c", "echo 3 >\"$0/PG_VERSION\"", cluster)), 0);
    assert_contains(refusal(service->data_dir), "it was made by PostgreSQL 3");
}

/* With a new lock file, a running server looks like one that was started by hand. */
static void a_server_that_expid_did_not_start_is_left_alone(void **state)
{
    (void)state;
    struct test_service *service = test_serve();
    const char *lock = below(service->data_dir, "postgres.lock");
    assert_int_equal(unlink(lock), 0);
    assert_exit(run(WORDS("touch", lock)), 0);
    assert_contains(refusal(service->data_dir), "Is another postmaster");
    expect_status(ask(service, REGISTER), 201);
    test_stop(service);
}

static void a_directory_with_other_things_is_left_alone(void **state)
{
    (void)state;
    const char *directory = test_directory();
    assert_int_equal(mkdir(below(directory, "thesis"), 0700), 0);
    assert_contains(refusal(directory), "holds other things, such as 'thesis'");
    assert_contains(
        run(WORDS(test_program(), "serve", "--listen", "127.0.0.1:0", "--data-dir", directory))
            ->err,
        "holds other things");
    assert_string_equal(run(WORDS("ls", "-A", directory))->out, "thesis\n");
    assert_contains(refusal(test_write("file", "")), "Not a directory");
}

static void a_directory_that_postgres_cannot_reach_stays_closed(void **state)
{
    (void)state;
    need_root();
    const char *home = test_directory();
    assert_int_equal(chmod(home, 0700), 0);
    assert_contains(refusal(home), "the user postgres cannot reach it");
    assert_contains(refusal(below(home, "data")), "the user postgres cannot reach it");
    assert_int_equal(mode_of(home), 0700);
}

static const char *saved_token(const char *data_dir)
{
    struct test_process *printed = run(WORDS(test_program(), "token", "--data-dir", data_dir));
    assert_exit(printed, 0);
    return scope_text(test_scope(), (struct bytes){printed->out, strcspn(printed->out, "\n")});
}

static int as_user(const char *user, const char *script, const char *argument)
{
    return run(WORDS("setpriv", "--reuid", user, "--regid", "nogroup", "--clear-groups", "sh", "-c",
                     script, argument))
        ->status;
}

static void the_token_is_made_once_and_kept_from_others(void **state)
{
    (void)state;
    const char *data_dir = below(test_directory(), "data");
    const char *path = below(data_dir, "admin-token");
    assert_exit(run(WORDS(test_program(), "token", "--data-dir", data_dir)), 5);

    const char *token = NULL;
    for (int start = 0; start < 2; start++) {
        struct test_service *service = served_by(test_spawn(
            WORDS(test_program(), "serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir),
            NULL));
        token = token ? token : saved_token(data_dir);
        const struct question question = {
            "GET", "/v1/nodes", .authorization = scope_format(test_scope(), "Bearer %s", token)};
        expect_status(answer_await(ask_exactly(service, question)), 200);
        test_stop(service);
        assert_null(strstr(service->process->err, token));
    }
    assert_int_equal(mode_of(path), 0600);
    assert_int_equal(chmod(path, 0644), 0);
    assert_contains(run(WORDS(test_program(), "token", "--data-dir", data_dir))->err,
                    "open to other users");
    assert_int_equal(chmod(path, 0600), 0);

    need_root();
    assert_int_equal(as_user("postgres", "test -r \"$0\"/postgres/PG_VERSION", data_dir), 0);
    assert_int_not_equal(as_user("postgres", "cat \"$0\" || rm -f \"$0\"", path), 0);

    /* Even where root has opened the directory to it. */
    assert_int_equal(chmod(data_dir, 0777), 0);
    assert_int_equal(
        as_user("postgres", "rm -f \"$0\"; umask 77; printf expid_%064d 0 >\"$0\"", path), 0);
    assert_contains(run(WORDS(test_program(), "token", "--data-dir", data_dir))->err,
                    "is not a file of this user's");
}

static void an_ordinary_user_gets_a_directory_under_xdg_data_home(void **state)
{
    (void)state;
    /* The checkout may be out of that user's reach. */
    const char *home = test_directory();
    const char *program = below(home, "program");
    assert_exit(run(WORDS("install", test_program(), program)), 0);
    if (geteuid() == 0)
        assert_exit(run(WORDS("chown", "nobody", home)), 0);
    assert_int_equal(chmod(home, 0700), 0);

    const char *const *words = WORDS("setpriv", "--reuid=nobody", "--regid=nogroup",
                                     "--clear-groups", program, "serve", "--listen", "127.0.0.1:0");
    struct test_service *service =
        served_by(test_spawn(words + (geteuid() == 0 ? 0 : 4),
                             WORDS(scope_format(test_scope(), "XDG_DATA_HOME=%s/my data", home),
                                   "EXPID_ADMIN_TOKEN=" TEST_TOKEN)));
    expect_status(ask(service, REGISTER), 201);
    test_stop(service);
    assert_int_equal(mode_of(below(home, "my data/expid")), 0700);
}

static void the_demo_tells_the_story(void **state)
{
    (void)state;
    const char *program = scope_adopt(test_scope(), realpath(test_program(), NULL), free);
    const char *path =
        scope_format(test_scope(), "PATH=%.*s:%s", (int)(strrchr(program, '/') - program), program,
                     getenv("PATH"));
    struct test_process *demo =
        test_wait(test_spawn(WORDS("env", path, test_source("examples/demo")), NULL));
    assert_exit(demo, 0);
    assert_string_equal(demo->err, "");
    const char *const story[] = {"\nexpid: done: ",
                                 "\ntraining from epoch 10 to 20\n",
                                 "\nexpid: start: train.sh has changed since model ",
                                 "\nexpid: done: ",
                                 "renamed a variable",
                                 "\nidentical: ",
                                 "\"epochs_saved\":"};
    const char *rest = demo->out;
    for (size_t i = 0; i < ARRAY_LEN(story); i++) {
        assert_contains(rest, story[i]);
        rest = strstr(rest, story[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(awkward_names_work_and_the_database_stops_on_exit),
        cmocka_unit_test(the_database_is_durable_private_and_not_shared),
        cmocka_unit_test(it_recovers_from_kill_9_of_either_or_both),
        cmocka_unit_test(it_recovers_from_kill_9_during_initdb),
        cmocka_unit_test(ctrl_c_lets_a_request_reach_the_database),
        cmocka_unit_test(a_database_that_has_vanished_is_not_replaced_by_an_empty_one),
        cmocka_unit_test(a_failure_to_start_names_its_cause),
        cmocka_unit_test(a_server_that_expid_did_not_start_is_left_alone),
        cmocka_unit_test(a_directory_with_other_things_is_left_alone),
        cmocka_unit_test(a_directory_that_postgres_cannot_reach_stays_closed),
        cmocka_unit_test(the_token_is_made_once_and_kept_from_others),
        cmocka_unit_test(an_ordinary_user_gets_a_directory_under_xdg_data_home),
        cmocka_unit_test(the_demo_tells_the_story),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
