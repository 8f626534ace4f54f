/* Checkpoints, claims, invalidation and clean-up. */
#include "cli/cli.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void a_checkpoint_takes_every_member(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("members", 10, 0.1), "/ids/run");
    const char *first = cli_checkpoint(run, 1, "s3://members/1");
    const struct answer *made = expid_json(
        "checkpoint", cli_short(run), "--epoch=2.5", "--step=200", "--uri=s3://members/2",
        "--final", "--weights-only", "--from", cli_short(first), "--digest=d", "--bytes=4096",
        "--layout=tp-2", "--metric=loss=1.5", "--metric=val/x=nan", "--fingerprint=mine:a:b");
    const char *id = text_at(made, "/id");
    expect(ask(service, "GET /v1/checkpoints/%s", id), 200,
           "{'epoch': 2.5, 'step': 200, 'uri': 's3://members/2', 'final': true, 'resumable': false,"
           " 'from': '%s', 'digest': 'd', 'bytes': 4096, 'layout': 'tp-2',"
           " 'metrics': {'loss': 1.5, 'val/x': 'NaN'}}",
           first);
    expect(expid_json("search", "--fingerprint", "mine:a:b"), 200, "{'items': [{'id': '%s'}]}", id);

    const char *shown = expid(0, "show", id)->out;
    assert_contains(shown, "epoch 2.5, step 200");
    assert_contains(shown, "weights-only, final");
    assert_contains(shown, "4.1 kB");
}

static void a_local_path_gets_one_absolute_spelling(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("paths", 10, 0.1), "/ids/run");
    struct test_process *process =
        cli_shell("mkdir -p out/1 out/2; ln -s out/1 last; export EXPID_RUN=%s;"
                  "for uri in out/1 ./out//1/ out/2/../1 last $PWD/last; do"
                  " expid checkpoint --epoch 1 --uri $uri | grep \"^uri  *$PWD/out/1$\"; done",
                  run);
    cli_check(process, 0);
    assert_int_equal(count_at(ask(service, "GET /v1/runs/%s/checkpoints", run), "/items"), 1);
    expid(2, "checkpoint", run, "--epoch=2", "--uri=no/such/place");
}

static void checkpoints_are_listed_corrected_and_missed(void **state)
{
    (void)state;
    const struct answer *made = cli_register("corrections", 10, 0.1);
    const char *run = text_at(made, "/ids/run");
    const char *first = cli_checkpoint(run, 1, "/corrections/1");
    const char *second = cli_checkpoint(run, 2, "/corrections/2");

    expect(expid_json("correct", cli_short(first), "--pin", "--uri=s3://moved"), 200,
           "{'pinned': true, 'uri': 's3://moved'}");
    expect(expid_json("missing", second, "--run", cli_short(run)), 200,
           "{'action': 'resume', 'checkpoint': {'id': '%s'}}", first);
    assert_string_equal(expid(0, "checkpoints", text_at(made, "/ids/model"))->out,
                        test_quoted("ID            BUDGET     EPOCH  SIZE    MARKS    URI\n"
                                    "%.12s  10 epochs  1      1.5 kB  pinned   s3://moved\n"
                                    "%.12s  10 epochs  2      1.5 kB  missing  /corrections/2\n",
                                    first, second));
    assert_contains(expid(0, "checkpoints", run, "--limit=1")->err, "there are more");
    expect(expid_json("correct", second, "--found"), 200, "{'missing': false}");
}

static void a_stage_is_claimed_and_its_output_recorded(void **state)
{
    (void)state;
    const char *stage = text_at(cli_register("stages", 1, 0.1), "/ids/encoded");
    const char *claim = text_at(expid_json("claim", stage), "/claim/id");
    expid(4, "output", stage, "--uri=s3://stages/a");
    const char *id =
        text_at(expid_json("output", stage, "--uri=s3://stages/a", "--claim", claim), "/id");
    expid(0, "end", claim, "--outcome=finished");
    expid(0, "correct", id, "--uri=s3://stages/b");

    assert_contains(expid(0, "show", cli_short(id))->out, "s3://stages/b");
    assert_contains(expid(0, "outputs", stage)->out, "s3://stages/b");
    assert_contains(expid(0, "claim", stage)->out, "s3://stages/b");
    assert_contains(expid(0, "register", "--content-id=stages")->out, "s3://stages/b");
}

static void a_second_launcher_waits_for_the_first(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("waiting", 1, 0.1), "/ids/run");
    const char *claim = text_at(expid_json("claim", run, "--holder=first"), "/claim/id");
    assert_contains(expid(0, "resume", run)->out, "first, until");
    expect(expid_json("heartbeat", claim, "--ttl=90"), 200, "{'ttl': 90, 'live': true}");

    struct test_process *second =
        test_cli_later(service, WORDS("claim", run, "--wait=100", "--json"));
    assert_false(test_poll(second, 0.3));
    expid(0, "end", claim, "--outcome=failed", "--detail=no memory");
    expect(cli_answer(cli_check(second, 0)), 200, "{'action': 'start', 'claim': {'live': true}}");
    expid(4, "heartbeat", claim);
    assert_contains(expid(0, "show", claim)->out, "no memory");
    assert_contains(expid(0, "claims", run)->out, "failed");
    assert_int_equal(count_at(expid_json("claims", run, "--live"), "/items"), 1);
}

static struct answer *claim_with(const char *run, const char *variables)
{
    return cli_answer(
        cli_check(cli_shell("unset SLURM_JOB_ID SLURM_ARRAY_JOB_ID SLURM_CLUSTER_NAME;"
                            "%s expid claim %s --json",
                            variables, run),
                  0));
}

static void the_default_holder_is_the_process_or_the_slurm_task(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("holders", 1, 0.1), "/ids/run");
    expect(claim_with(run, ""), 200, "{'action': 'start'}");
    expect(claim_with(run, ""), 200, "{'action': 'wait'}");
    cli_check(cli_shell("EXPID_TTL=1 expid register --content-id holders"), 0);

    run = text_at(cli_register("holders", 1, 0.2), "/ids/run");
    const char *task = "SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=2";
    expect(claim_with(run, task), 200, "{'claim': {'holder': 'slurm:7_2'}}");
    expect(claim_with(run, task), 200, "{'action': 'start'}");
    expect(claim_with(run, "SLURM_ARRAY_JOB_ID=7 SLURM_ARRAY_TASK_ID=3"), 200,
           "{'action': 'wait'}");
}

/* Runs `expid invalidate` with a terminal for input, on which `typed` has been typed. */
static struct test_process *invalidate_on_terminal(const char *arguments, const char *typed)
{
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && unlockpt(terminal) == 0);
    assert_int_equal(write(terminal, typed, strlen(typed)), strlen(typed));
    struct test_process *process =
        test_wait(cli_shell("expid invalidate --reason=bug %s <%s", arguments, ptsname(terminal)));
    close(terminal);
    return process;
}

static void invalidation_asks_first_and_is_undone(void **state)
{
    (void)state;
    const char *run = text_at(cli_register("invalid", 1, 0.1), "/ids/run");
    cli_checkpoint(run, 1, "/invalid/1");
    assert_contains(expid(0, "invalidate", run, "--preview")->out, "/invalid/1");
    assert_contains(cli_check(invalidate_on_terminal(run, "\n"), 1)->err, "1 checkpoint");
    expect(expid_json("resume", run), 200, "{'action': 'done'}");

    cli_check(invalidate_on_terminal(run, "y\n"), 0);
    expect(expid_json("resume", run), 200, "{'action': 'start'}");
    assert_lacks(cli_check(invalidate_on_terminal(test_quoted("%s --yes", run), "n\n"), 0)->err,
                 "y/N");

    const char *id = text_at(expid_json("show", run), "/invalidation/id");
    assert_contains(expid(0, "invalidations")->out, cli_short(id));
    assert_contains(expid(0, "undo", cli_short(id))->out, "undone");
    expect(expid_json("resume", run), 200, "{'action': 'done'}");
}

static void the_plan_is_safe_for_xargs(void **state)
{
    (void)state;
    const char *top = test_directory();
    const char *run = text_at(cli_register("cleanup", 10, 0.1), "/ids/run");
    const char *const places[] = {"runs/a b\\nc", "runs/-f", "runs/../kept", "runs2", "runs/."};
    const char *last = NULL;
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        last = cli_checkpoint(run, (int)i + 1, test_quoted("%s/%s", top, places[i]));
    expid(0, "invalidate", run, "--reason=full");
    assert_contains(expid(0, "cleanup", "--under", run)->out,
                    "5 can be deleted, which frees 4.5 kB.");

    struct test_process *process =
        cli_shell("cd %s; mkdir -p 'runs/a b\nc' runs/-f runs/other kept runs2;"
                  "expid cleanup --within runs --null >plan;"
                  "xargs -0 -r rm -r <plan && xargs -0 -r expid cleanup confirm <plan;"
                  "find . -type d | LC_ALL=C sort",
                  top);
    assert_string_equal(cli_check(process, 0)->out, "2 marked as deleted, which freed 3.0 kB.\n"
                                                    ".\n./kept\n./runs\n./runs/other\n./runs2\n");
    assert_contains(expid(3, "cleanup", "confirm", "/unplanned", cli_short(last))->err,
                    "/unplanned");
    expect(expid_json("cleanup", "--under", run), 200, "{'count': 2}");
}

static void the_plan_spares_the_last_checkpoint_that_a_purge_has_left(void **state)
{
    (void)state;
    const char *top = test_directory();
    const char *run = text_at(cli_register("purged", 10, 0.1), "/ids/run"), *last = NULL;
    const char *const places[] = {"purge/1", "purge/around", "purge/around/3", "purge/4"};
    cli_check(
        cli_shell("cd %s; mkdir -p purge/around; echo w | tee purge/1 purge/around/3 purge/4", top),
        0);
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        last = cli_checkpoint(run, (int)i + 1, test_quoted("%s/%s", top, places[i]));
    expect(expid_json("cleanup", "--under", run), 200, "{'count': 3}");

    cli_check(cli_shell("rm %s/purge/4", top), 0);
    const struct test_process *process = expid(0, "cleanup", "--under", run);
    assert_contains(process->out, "0 can be deleted");
    assert_contains(process->err, test_quoted("expid correct %s --missing", cli_short(last)));

    expid(0, "correct", last, "--missing");
    expect(expid_json("cleanup", "--under", run), 200, "{'items': [{'uri': '%s/purge/1'}]}", top);
}

static void assert_is_harmless(const char *out)
{
    assert_contains(out, "x\\u001b[2J\\u009b");
    for (const char *const *raw = WORDS("\x1B", "\xC2\x9B", "\r", "\x7F", "\xE2\x80"); *raw; raw++)
        assert_lacks(out, *raw);
}

static void stored_text_cannot_drive_the_terminal(void **state)
{
    (void)state;
    const char *text = "x\\u001b[2J\\u009b\\r\\u202e\\u007fy";
    const struct answer *made =
        ask(service,
            "POST /v1/experiments {'corpus': {'content_id': '%s'}, 'model': {'%s': '%s'},"
            " 'claim': {'holder': '%s'}}",
            text, text, text, text);
    const char *model = text_at(made, "/ids/model");
    for (const char *const *command = WORDS("show", "show --json", "show --preimage", "lineage",
                                            "claims", "resume", "export");
         *command; command++) {
        /* `script` gives it a terminal, which ends each line with a carriage return. */
        const char *out =
            cli_check(cli_shell("script -qec 'expid %s %s 2>/dev/null' /dev/null | sed 's/\\r$//'",
                                *command, model),
                      0)
                ->out;
        assert_is_harmless(out);
    }
    assert_is_harmless(expid(0, "search", "--under", text_at(made, "/ids/corpus"))->out);
}

int record_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checkpoint_takes_every_member),
        cmocka_unit_test(a_local_path_gets_one_absolute_spelling),
        cmocka_unit_test(checkpoints_are_listed_corrected_and_missed),
        cmocka_unit_test(a_stage_is_claimed_and_its_output_recorded),
        cmocka_unit_test(a_second_launcher_waits_for_the_first),
        cmocka_unit_test(the_default_holder_is_the_process_or_the_slurm_task),
        cmocka_unit_test(invalidation_asks_first_and_is_undone),
        cmocka_unit_test(the_plan_is_safe_for_xargs),
        cmocka_unit_test(the_plan_spares_the_last_checkpoint_that_a_purge_has_left),
        cmocka_unit_test(stored_text_cannot_drive_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
