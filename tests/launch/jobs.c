/* Runs each job of jobs.sh, labels.sh and programs.sh, and what needs the service's own calls. */
#include "launch/launch.h"

#include <stdlib.h>

static void run_jobs(void **state, const char *file)
{
    setenv("HELPERS", test_source("tests/launch/helpers.sh"), true);
    setenv("JOBS", test_source(file), true);
    const char *list = shell("source \"$JOBS\"; compgen -A function job_")->out;
    char *names = scope_text(test_scope(), bytes_of(list));
    assert_contains(names, "job_");
    for (const char *name; (name = strsep(&names, "\n")) && *name;) {
        enter_directory(state);
        const struct test_process *process =
            shell(scope_format(test_scope(),
                               "mkdir bin project; PATH=$PWD/bin:$PATH; cd project; "
                               "source \"$HELPERS\"; source \"$JOBS\"; unset HELPERS JOBS; %s",
                               name));
        if (process->status != 0)
            fail_msg("%s:\n%s%s", name, process->out, process->err);
    }
}

static void each_job_is_reused_until_what_it_used_changes(void **state)
{
    run_jobs(state, "tests/launch/jobs.sh");
}

static void a_label_counts_unless_it_is_only_logged(void **state)
{
    run_jobs(state, "tests/launch/labels.sh");
}

static void a_program_that_would_give_another_result_is_not_reused(void **state)
{
    run_jobs(state, "tests/launch/programs.sh");
}

/* The job records again while a heartbeat's inputs are on their way, having read more by then. */
static void a_heartbeat_completes_only_what_was_recorded_before_it_gathered(void **state)
{
    (void)state;
    const struct test_process *process = shell(
        "put job.sh 'post() { curl -sSf --noproxy \\* -H \"Authorization: Bearer $EXPID_TOKEN\" "
        "    $EXPID_URL/v1/$1 --json \"$2\"; }\n"
        "save() { post runs/$EXPID_RUN/checkpoints \"{\\\"epoch\\\": $1, \\\"uri\\\": "
        "    \\\"s3://b/$EXPID_RUN/$1\\\", \\\"claim\\\": \\\"$EXPID_CLAIM\\\"}\" >/dev/null; }\n"
        "beat() { post claims/$EXPID_CLAIM/heartbeat \"$1\"; }\n"
        "save 1; sleep 0.01; expires=$(beat {} | grep -o \"\\\"expires\\\":[^,]*\" | cut -d: "
        "-f2-)\n"
        "save 2; beat \"{\\\"inputs\\\": {}, \\\"as_of\\\": $expires}\" >/dev/null\n"
        "for e in $(expid checkpoints $EXPID_RUN --json | grep -o \"pending.:[a-z]*\"); do "
        "    echo ${e#*:}; done | sort';"
        "put m.yaml 'epochs: 2'; launch --code job.sh m.yaml -- bash job.sh");
    assert_exit(process, 0);
    assert_string_equal(process->out, "false\ntrue\n");
}

int test_jobs(void)
{
#define TEST(name) cmocka_unit_test_setup(name, enter_directory)
    const struct CMUnitTest tests[] = {
        TEST(each_job_is_reused_until_what_it_used_changes),
        TEST(a_label_counts_unless_it_is_only_logged),
        TEST(a_program_that_would_give_another_result_is_not_reused),
        TEST(a_heartbeat_completes_only_what_was_recorded_before_it_gathered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
