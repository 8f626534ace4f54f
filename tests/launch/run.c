/* `expid run`, from outside. Each test has a directory and a content ID of its own. */
#include "launch/launch.h"

#include "base/clock.h"
#include "support/service.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define RUN(...)                                                                                   \
    test_cli_later(service,                                                                        \
                   WORDS("run", "--content-id", getenv("DATA"), "--code", "v1", __VA_ARGS__))
#define SHELL(script) "--", "sh", "-c", script

#define SAVE "echo w >$EXPID_OUTPUT_DIR/w;"

/* The end of a script that shows its claim and its process, and then waits for the file `go~`.
 * It has the name of a back-up, so that it is no input. */
#define PAUSE SAVE "echo $EXPID_CLAIM $$; until [ -e go~ ]; do sleep 0.02; done"

static const char pausing[] = PAUSE;

static void put(const char *name, const char *content)
{
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    fputs(content, file);
    fclose(file);
}

static void await_text(struct test_process *process, const char *const *stream, const char *text)
{
    const double deadline = clock_now() + 60;
    while (!test_poll(process, 0.02) && !strstr(*stream, text))
        assert_true(clock_now() < deadline);
    if (!strstr(*stream, text))
        fail_msg("no \"%s\" in:\n%s%s", text, process->out, process->err);
}

/* Waits for the script's first line, and asks about the claim at its start. */
static struct answer *claim_of(struct test_process *process)
{
    await_text(process, &process->out, "\n");
    return ask(service, "GET /v1/claims/%.64s", process->out);
}

static void await_death_of_script(const struct test_process *process)
{
    const double deadline = clock_now() + 30;
    while (kill((pid_t)strtol(process->out + 64, NULL, 10), 0) == 0) {
        assert_true(clock_now() < deadline);
        clock_sleep(0.02);
    }
}

static void assert_prints(struct test_process *process, const char *out)
{
    assert_exit(test_wait(process), 0);
    assert_string_equal(process->out, out);
}

static void a_success_is_done_until_something_changes(void **state)
{
    (void)state;
    put("train.sh", SAVE "echo trained");
#define TRAIN "--code", "train.sh", "--", "sh", "train.sh"
    assert_prints(RUN(TRAIN, "--api-key", "one"), "trained\n");
    assert_prints(RUN(TRAIN, "--api-key", "two"), "");
    assert_prints(RUN(TRAIN, "--api-key", "two", "--lr=1"), "trained\n");
    assert_prints(RUN("--replicate", "1", TRAIN, "--api-key", "one"), "trained\n");
    put("train.sh", SAVE "echo edited");
    assert_prints(RUN(TRAIN, "--api-key", "one"), "edited\n");

    put("more.yaml", "a: 1");
    assert_prints(RUN(TRAIN, "--with=more.yaml"), "edited\n");
    put("more.yaml", "a: 2");
    assert_prints(RUN(TRAIN, "--with=more.yaml"), "edited\n");
    assert_int_equal(rename("runs", "deleted"), 0);
    assert_prints(RUN(TRAIN, "--with=more.yaml"), "edited\n");
}

/* How many POSTs the service has had that register or claim. */
static long questions(void)
{
    static const char *const routes[] = {"/v1/experiments", "/v1/nodes/{id}/claims"};
    const char *metrics = ask(service, "GET /metrics")->text;
    long count = 0;
    for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
        const char *name = scope_format(test_scope(), "route=\"%s\",status=\"2xx\"}", routes[i]);
        const char *line = strstr(metrics, name);
        count += line ? strtol(line + strlen(name), NULL, 10) : 0;
    }
    return count;
}

static void a_second_launch_asks_once_and_still_sees_an_edit(void **state)
{
    static const char script[] = SAVE "cat $(echo NOTES | tr A-Z a-z)";
    (void)state;
    put("notes", "one");
    assert_prints(RUN(SHELL(script)), "one");
    const long before = questions();
    assert_prints(RUN(SHELL(script)), "");
    assert_int_equal(questions() - before, 1);
    put("notes", "two");
    assert_prints(RUN(SHELL(script)), "two");
    put("notes", "one");
    assert_prints(RUN(SHELL(script)), "");
}

static void a_longer_run_resumes_in_a_directory_of_its_own(void **state)
{
    static const char script[] = "echo {epochs} ${EXPID_CHECKPOINT_EPOCH:-0} "
                                 "$(cat {checkpoint}/w 2>&-); echo w{epochs} >{output_dir}/w";
    (void)state;
    put("a.yaml", "epochs: 10");
    put("b.yaml", "epochs: 20");
    assert_prints(RUN("--resumable", "--budget-free", "a.yaml", SHELL(script)), "10 0\n");
    assert_prints(RUN("--resumable", "--budget-free", "b.yaml", SHELL(script)), "20 10 w10\n");
    assert_prints(RUN("--resumable", "--budget-free", "a.yaml", SHELL(script)), "");
    assert_string_not_equal(test_file(test_glob("runs/*/*/w")[0]).data,
                            test_file(test_glob("runs/*/*/w")[1]).data);
}

static void a_budget_may_be_named_in_a_toml_file(void **state)
{
    static const char script[] = SAVE "echo {steps} ${EXPID_CHECKPOINT_STEP:-0}";
    (void)state;
    put("a.toml", "_BASE_ = 'b'\nSOLVER.MAX_ITER = 10");
#define NAMED "--resumable", "--budget-free", "--budget-field", "SOLVER.MAX_ITER", "a.toml"
    assert_prints(RUN(NAMED, SHELL(script)), "10 0\n");
    put("a.toml", "_BASE_ = 'b'\nSOLVER.MAX_ITER = 20");
    assert_prints(RUN(NAMED, SHELL(script)), "20 10\n");

    put("a.py", "lr = 0.1");
    assert_contains(test_wait(RUN("a.py", SHELL(script)))->err, "is a Python program");
}

static void a_budget_is_crossed_only_on_the_user_s_word(void **state)
{
    static const char script[] =
        "echo ${EXPID_CHECKPOINT_EPOCH:-0}; for e in $(seq {epochs}); do echo $e >{output_dir}/$e;"
        "\"$0\" checkpoint --epoch $e --uri {output_dir}/$e >/dev/null; done";
    (void)state;
    put("4.yaml", "epochs: 4");
    put("8.yaml", "epochs: 8");
    assert_prints(RUN("4.yaml", SHELL(script), test_program()), "0\n");
    struct test_process *longer = RUN("8.yaml", SHELL(script), test_program());
    assert_prints(longer, "0\n");
    assert_contains(longer->err, "not reused");

    assert_prints(RUN("--decay", "epochs=1", "4.yaml", SHELL(script), test_program(), "b"), "0\n");
    assert_prints(RUN("--decay", "epochs=1", "8.yaml", SHELL(script), test_program(), "b"), "3\n");
}

static void a_failure_is_recorded_and_its_checkpoints_are_resumed(void **state)
{
    static const char script[] = SAVE "echo $EXPID_CLAIM; [ -d \"$EXPID_CHECKPOINT\" ] && exit;"
                                      "\"$0\" checkpoint --epoch 1 --uri {output_dir}; exit 9";
    (void)state;
    put("a.json", "{\"epochs\": 2}");
    struct test_process *first = test_wait(RUN("a.json", SHELL(script), test_program()));
    assert_exit(first, 9);
    expect(claim_of(first), 200, "{'outcome': 'failed', 'detail': 'exit status 9'}");
    struct test_process *second = test_wait(RUN("a.json", SHELL(script), test_program()));
    assert_exit(second, 0);
    expect(claim_of(second), 200, "{'outcome': 'finished', 'from': '~'}");
    assert_prints(RUN("a.json", SHELL(script), test_program()), "");
}

static void a_success_that_leaves_nothing_is_not_done(void **state)
{
    (void)state;
    for (const char *const *nothing = WORDS("true", "mkdir $0/d; : >$0/d/log", "rmdir $0");
         *nothing; nothing++) {
        const char *script = scope_format(test_scope(), "echo $EXPID_CLAIM; %s", *nothing);
        struct test_process *process = test_wait(RUN(SHELL(script), "{output_dir}"));
        assert_exit(process, 1);
        assert_contains(process->err, "left nothing");
        const struct answer *claim = expect(claim_of(process), 200, "{'outcome': 'failed'}");
        expect(ask(service, "GET /v1/runs/%s/checkpoints", text_at(claim, "/node")), 200,
               "{'items': []}");
    }

    static const char elsewhere[] =
        "echo trained; \"$0\" checkpoint --final --uri s3://b/$$ >/dev/null";
    assert_prints(RUN(SHELL(elsewhere), test_program()), "trained\n");
    assert_prints(RUN(SHELL(elsewhere), test_program()), "");
}

static void a_purged_result_is_made_again(void **state)
{
    static const char script[] = SAVE "echo trained";
    (void)state;
    assert_prints(RUN(SHELL(script)), "trained\n");
    assert_int_equal(unlink(test_glob("runs/*/*/w")[0]), 0);
    assert_prints(RUN(SHELL(script)), "trained\n");
    assert_prints(RUN(SHELL(script)), "");
}

static void a_failure_keeps_its_last_lines_without_their_secrets(void **state)
{
    static const char script[] =
        "echo $EXPID_CLAIM; { seq 5000; printf '10%%\\r99%%\\r\\n\\033[31mred\\033[0m \\377\\n';"
        "echo \"no such key $MY_API_KEY or $1\"; echo \"{'password': 'two words'}\";"
        "echo https://me:hunter2@host/x; echo KeyError: lr; } >&2; exit 3";
    (void)state;
    put("a.json", "{\"epochs\": 2}");
    setenv("MY_API_KEY", "from-the-environment", true);
    struct test_process *process =
        test_wait(RUN("a.json", SHELL(script), "--api-key", "on-the-line"));
    unsetenv("MY_API_KEY");
    assert_exit(process, 3);
    assert_contains(process->err, "\n1\n2\n");
    assert_contains(process->err, "99%\r\n\033[31mred");
    assert_contains(process->err, "KeyError: lr\nexpid: the attempt failed");
    const char *detail = text_at(claim_of(process), "/detail");
    assert_contains(detail, "exit status 3\n4987\n");
    assert_contains(detail, "\n5000\n99%\nred ?\nno such key *** or ***\n{'password': ***\n");
    assert_contains(detail, "host/x\nKeyError: lr");
    assert_null(strstr(detail, "hunter2"));
}

static void the_command_s_streams_keep_their_order_and_outlive_us(void **state)
{
    (void)state;
    struct test_process *process =
        shell("put a.json '{}'; launch --code v1 a.json -- sh -c 'echo w >$EXPID_OUTPUT_DIR/w;"
              "for i in 1 2 3; do echo out$i; echo err$i >&2; done;"
              "(until [ -e go~ ]; do sleep 0.02; done; echo late >&2) &' >log~ 2>&1;"
              "touch go~; until grep -q late log~; do sleep 0.02; done; cat log~");
    assert_contains(process->out, "out1\nerr1\nout2\nerr2\nout3\nerr3\n");
}

static void a_file_edited_during_a_wait_is_another_run(void **state)
{
    static const char script[] = "cat {config}; " PAUSE "; [ -e succeed ]";
    (void)state;
    put("a.yaml", "lr: 1\n");
    struct test_process *holder = RUN("--holder", "first", "a.yaml", SHELL(script));
    await_text(holder, &holder->out, "lr: 1");
    struct test_process *waiter = RUN("a.yaml", SHELL(script));
    await_text(waiter, &waiter->err, "waiting for first");
    put("a.yaml", "lr: 9\n");
    kill(holder->pid, SIGTERM);
    await_text(waiter, &waiter->out, "lr: 9");
    put("succeed", "");
    put("go~", "");
    assert_exit(test_wait(waiter), 0);

    assert_prints(RUN("a.yaml", SHELL(script)), "");
    put("a.yaml", "lr: 1\n");
    assert_contains(test_wait(RUN("a.yaml", SHELL(script)))->out, "lr: 1");
}

static void slips_that_would_be_false_hits_are_refused(void **state)
{
    (void)state;
    put("a.yaml", "epochs: 3");
    assert_contains(test_wait(RUN("a.yaml", "--", "true", "--num-epochs", "10"))->err,
                    "pass it as {epochs}");
    assert_exit(test_wait(RUN("a.yaml", "--", "true", "+trainer.max_steps=3")), 2);
    assert_exit(test_wait(RUN("a.yaml", SHELL(SAVE), "--epochs=3", "--warmup_epochs", "1")), 0);
    assert_contains(
        test_cli(service, WORDS("run", "--content-id", ".", "--code", "v1", "--", "true"))->err,
        "is a path");

    const char *request = test_wait(RUN("--dry", "--", "t", "-H", "Authorization: Bearer xyz",
                                        "--wandb_token", "qqq"))
                              ->out;
    assert_contains(request, "Bearer ***");
    assert_null(strstr(request, "qqq"));
}

static void others_wait_for_the_holder(void **state)
{
    (void)state;
    struct test_process *holder = RUN("--ttl", "1", "--holder", "first", SHELL(pausing));
    claim_of(holder);
    struct test_process *patient = RUN(SHELL(pausing));
    await_text(patient, &patient->err, "waiting for first");
    assert_exit(test_wait(RUN("--wait", "1.5", SHELL(pausing))), 4);
    put("go~", "");
    assert_exit(test_wait(holder), 0);
    assert_prints(patient, "");
}

static void a_graceful_exit_on_a_signal_is_not_done(void **state)
{
    static const char script[] = "trap 'echo saved; exit 0' TERM USR1;" PAUSE;
    (void)state;
    for (const int *number = (int[]){SIGTERM, SIGUSR1, 0}; *number; number++) {
        struct test_process *process = RUN(SHELL(script));
        claim_of(process);
        kill(process->pid, *number);
        assert_exit(test_wait(process), 128 + *number);
        assert_contains(process->out, "saved");
        expect(claim_of(process), 200, "{'outcome': 'failed', 'detail': '~stopped by SIG'}");
    }
}

static void a_signal_that_comes_after_the_job_s_own_lets_the_attempt_end(void **state)
{
    (void)state;
    const struct test_process *process =
        shell("put job.sh 'echo $EXPID_CLAIM >claim; kill $$'; put m.yaml 'epochs: 2'; mkfifo err;"
              "expid run --content-id \"$DATA\" --code job.sh m.yaml -- sh job.sh 2>err &"
              "exec 3<err; until [[ ${line-} == *failed* ]]; do read -r line <&3; done;"
              "kill $! || true; cat <&3 >&2; printf %s $(<claim)");
    assert_exit(process, 0);
    expect(ask(service, "GET /v1/claims/%s", process->out), 200, "{'outcome': 'failed'}");
}

static void a_signal_reaches_a_grandchild_which_has_time_to_save(void **state)
{
    static const char script[] = "(trap 'sleep 0.3; echo saved; exit' TERM;" PAUSE "); :";
    (void)state;
    struct test_process *process = RUN(SHELL(script));
    claim_of(process);
    kill(process->pid, SIGTERM);
    assert_exit(test_wait(process), 128 + SIGTERM);
    assert_contains(process->out, "saved");
}

static void the_command_dies_with_the_wrapper(void **state)
{
    (void)state;
    struct test_process *process = RUN(SHELL(pausing));
    claim_of(process);
    kill(process->pid, SIGKILL);
    await_death_of_script(test_wait(process));

    /* Also if the wrapper dies as the command starts. */
    await_death_of_script(test_wait(RUN(SHELL("echo $EXPID_CLAIM $$; kill -9 $PPID; sleep 60"))));
}

static void a_lost_claim_stops_even_a_deaf_command(void **state)
{
    static const char script[] = "trap '' TERM;" PAUSE;
    (void)state;
    struct test_process *process = RUN("--ttl", "1", "--grace", "0.2", SHELL(script));
    const char *run = text_at(claim_of(process), "/node");
    expect(ask(service, "POST /v1/nodes/%s/invalidate {'reason': 'a bug'}", run), 201,
           "{'reason': 'a bug'}");
    assert_exit(test_wait(process), 4);
    assert_contains(process->err, "invalidat");
    await_death_of_script(process);
}

static void a_restart_of_the_service_is_ridden_out(void **state)
{
    (void)state;
    struct test_service *second = test_serve_on(service->database);
    struct test_process *process = RUN("--url", second->url, "--ttl", "1", SHELL(pausing));
    claim_of(process);
    test_stop(second);
    await_text(process, &process->err, "a heartbeat failed");
    put("go~", "");
    assert_exit(test_wait(process), 0);
    assert_contains(process->err, "the journal is not sent");

    second->process = test_spawn(WORDS(test_program(), "serve", "--database", service->database,
                                       "--listen", second->url + strlen("http://")),
                                 WORDS("EXPID_ADMIN_TOKEN=" TEST_TOKEN));
    /* A launch tries only once to send the journals that it finds. */
    test_await_listening(second);
    assert_prints(RUN("--url", second->url, SHELL(pausing)), "");
    expect(claim_of(process), 200, "{'outcome': 'finished'}");
    test_stop(second);
}

static void a_dry_run_prints_the_request_that_is_run(void **state)
{
    static const char script[] = SAVE "echo {run}";
    (void)state;
    put("a.yaml", "epochs: 2\nlimit_train_batches: 1.0");
    const struct test_process *dry = test_wait(RUN("--dry", "a.yaml", SHELL(script)));
    const struct answer *planned = ask(service, "POST /v1/ids %s", dry->out);
    assert_prints(RUN("a.yaml", SHELL(script)), test_quoted("%s\n", text_at(planned, "/ids/run")));
}

static void mistakes_are_named(void **state)
{
    (void)state;
    put("a.yaml", "command: mine");
    const char *piped = "piped.yaml";
    assert_int_equal(mkfifo(piped, 0600), 0);
    test_spawn(WORDS("sh", "-c", "echo lr: 1 >$0", piped), NULL);
    const struct {
        struct test_process *process;
        int status;
        const char *message;
    } cases[] = {
        {test_cli_later(service, WORDS("run", "--content-id", "a", "--", "true")), 2,
         "--code is required"},
        {RUN("a.yaml", "true"), 2, "[FILE] -- COMMAND"},
        {RUN("a.yaml", "--", "true"), 2, "/model/command"},
        {RUN(piped, "--", "cat", "{config}"), 2, "can be read only once"},
        {RUN("--code", "trian.py", "--", "true"), 2, "trian.py"},
        {RUN("--code", ".", "--output-dir", ".", "--", "true"), 2, "output directory is the code"},
        {RUN("--", "cat", "/dev/fd/63"), 2, "is a pipe"},
        {RUN("--decay", "10%", "--", "true"), 2, "--decay takes"},
        {RUN("--replicate", "1.5", "--", "true"), 2, "whole number"},
        {RUN("--", "./absent"), 127, "cannot run ./absent"},
        {test_cli_later(service, WORDS("adopt", "--content-id", "a", "--code", "v1", ".")), 3,
         "no whole checkpoint"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_exit(test_wait(cases[i].process), cases[i].status);
        assert_contains(cases[i].process->err, cases[i].message);
    }
}

int test_run(void)
{
#define TEST(name) cmocka_unit_test_setup(name, enter_directory)
    const struct CMUnitTest tests[] = {
        TEST(a_success_is_done_until_something_changes),
        TEST(a_second_launch_asks_once_and_still_sees_an_edit),
        TEST(a_longer_run_resumes_in_a_directory_of_its_own),
        TEST(a_budget_may_be_named_in_a_toml_file),
        TEST(a_budget_is_crossed_only_on_the_user_s_word),
        TEST(a_failure_is_recorded_and_its_checkpoints_are_resumed),
        TEST(a_failure_keeps_its_last_lines_without_their_secrets),
        TEST(the_command_s_streams_keep_their_order_and_outlive_us),
        TEST(a_file_edited_during_a_wait_is_another_run),
        TEST(slips_that_would_be_false_hits_are_refused),
        TEST(others_wait_for_the_holder),
        TEST(a_graceful_exit_on_a_signal_is_not_done),
        TEST(a_signal_that_comes_after_the_job_s_own_lets_the_attempt_end),
        TEST(a_signal_reaches_a_grandchild_which_has_time_to_save),
        TEST(the_command_dies_with_the_wrapper),
        TEST(a_lost_claim_stops_even_a_deaf_command),
        TEST(a_restart_of_the_service_is_ridden_out),
        TEST(a_dry_run_prints_the_request_that_is_run),
        TEST(mistakes_are_named),
        TEST(a_success_that_leaves_nothing_is_not_done),
        TEST(a_purged_result_is_made_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
