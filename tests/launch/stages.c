/* `expid run --stage`, and the commands that use what it makes. */
#include "launch/launch.h"

#define ENCODE "launch --stage encoded --code v1 -- sh -c 'cat words >{output_dir}/t; echo encoded'"
#define TRAIN "launch --code v1 -- sh -c 'cat {encoded_uri}/t | tee {output_dir}/w'"

static void the_example_redoes_exactly_what_each_edit_requires(void **state)
{
    static const char all[] = "cleaned encoded trained evaluated\n";
    static const struct {
        const char *edit;
        const char *redone;
    } steps[] = {
        {":", all},
        {"sed -i '$a # A comment.' *.py", "\n"},
        {"sed -i s/3/5/ evaluation.json", "evaluated\n"},
        {"sed -i s/4f/2f/ evaluate.py", "evaluated\n"},
        {"sed -i s/4/6/ model.json", "resumed evaluated\n"},
        {"sed -i s/0.5/0.25/ model.json", "trained evaluated\n"},
        {"sed -i s/40/10/ corpus.yaml", "encoded trained evaluated\n"},
        {"sed -i s/settings/options/ clean.py", "cleaned\n"},
        {"sed -i 's/text.lower()/text[9:]/' clean.py", all},
        {"sed -i s/true/false/ corpus.yaml", all},
        {"echo more >>../../corpus/add.cl", all},
    };
    (void)state;
    assert_exit(shell(scope_format(test_scope(), "cp -r '%s'/* . && chmod -R u+w .",
                                   test_source("examples"))),
                0);
    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        const struct test_process *process = shell(scope_format(
            test_scope(),
            "cd pipeline/cli; %s; ./pipeline >../log 2>&1 || cat ../log; cat ../log >&2;"
            "sed -nE 's/^trained from epoch [1-9].*/resumed/p; s/^([a-z]+ed) .*/\\1/p' ../log | "
            "xargs",
            steps[i].edit));
        if (strcmp(process->out, steps[i].redone) != 0)
            fail_msg("after %s:\n%s%s", steps[i].edit, process->out, process->err);
        assert_contains(process->err, "score: 0.");
    }
}

static void a_consumer_needs_an_output_that_is_current(void **state)
{
    (void)state;
    const struct test_process *early = shell(TRAIN);
    assert_exit(early, 3);
    assert_contains(early->err, "the stage encoded");
    assert_string_equal(shell("put words a;" ENCODE ";" TRAIN)->out, "encoded\na\n");

    const struct test_process *stale = shell("put words b;" TRAIN);
    assert_exit(stale, 3);
    assert_contains(stale->err, "words");
    assert_string_equal(shell(ENCODE ";" TRAIN)->out, "encoded\nb\n");

    /* A model stays done when its data is deleted, but another cannot be trained. */
    const struct test_process *gone = shell("rm runs/*/*/t;" TRAIN ";" TRAIN " again");
    assert_exit(gone, 3);
    assert_contains(gone->err, "is gone");
    assert_string_equal(shell(ENCODE ";" TRAIN)->out, "encoded\n");
}

static void a_consumer_waits_for_a_stage_that_is_being_made(void **state)
{
    (void)state;
    const struct test_process *process = shell(
        "mkfifo begun go; launch --stage encoded --code v1 -- "
        "  sh -c 'echo >begun; cat go; echo made >{output_dir}/t' & cat begun >/dev/null;"
        "(until grep -qs 'waiting for' log; do sleep 0.02; done; : >go) &" TRAIN " 2>log; wait");
    assert_exit(process, 0);
    assert_string_equal(process->out, "made\n");
}

static void an_output_recorded_by_hand_does_not_vouch_for_code(void **state)
{
    (void)state;
    const struct test_process *process =
        shell("put words a; put old/t old;"
              "id=$(expid register --content-id $DATA | awk '$1 == \"encoded\" { print $2 }');"
              "expid output $id --uri old >/dev/null;" TRAIN ";" ENCODE ";" ENCODE ";" TRAIN);
    assert_exit(process, 0);
    assert_string_equal(process->out, "old\nencoded\na\n");
}

static void a_stage_s_file_is_its_part_of_the_corpus_config(void **state)
{
    (void)state;
    const struct test_process *process = shell(
        "put e.yaml 'size: 5'; put c.yaml 'encoder: {size: 5}';"
        "launch --stage encoded --code v1 e.yaml -- cp {config} {output_dir}/t;"
        "launch --corpus c.yaml --code v1 -- sh -c 'cat {encoded_uri}/t | tee {output_dir}/w'");
    assert_exit(process, 0);
    assert_string_equal(process->out, "size: 5\n");
    assert_contains(shell("launch --stage encoded --resumable --code v1 -- true")->err,
                    "not for a --stage");
}

int test_stages(void)
{
#define TEST(name) cmocka_unit_test_setup(name, enter_directory)
    const struct CMUnitTest tests[] = {
        TEST(the_example_redoes_exactly_what_each_edit_requires),
        TEST(a_consumer_needs_an_output_that_is_current),
        TEST(a_consumer_waits_for_a_stage_that_is_being_made),
        TEST(an_output_recorded_by_hand_does_not_vouch_for_code),
        TEST(a_stage_s_file_is_its_part_of_the_corpus_config),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
