/* Runs each job of jobs.sh, labels.sh and programs.sh, and what needs the service's own calls. */
#include "launch/launch.h"

#include <stdlib.h>

/* There are hundreds of jobs, and each has a directory and a corpus of its own. */
enum {
    JOBS_AT_ONCE = 3
};

struct job {
    const char *name;
    struct test_process *process;
};

static struct job start_job(void **state, const char *name)
{
    enter_directory(state);
    const char *script =
        scope_format(test_scope(),
                     "mkdir bin project; PATH=$PWD/bin:$PATH; cd project; "
                     "source \"$HELPERS\"; source \"$JOBS\"; unset HELPERS JOBS; %s",
                     name);
    return (struct job){name, shell_later(script)};
}

/* Gives the number of failures, so that one does not hide the others. */
static int finish_job(struct job job)
{
    if (!job.name || test_wait(job.process)->status == 0)
        return 0;
    print_error("%s:\n%s%s", job.name, job.process->out, job.process->err);
    return 1;
}

static void run_jobs(void **state, const char *file)
{
    setenv("HELPERS", test_source("tests/launch/helpers.sh"), true);
    setenv("JOBS", test_source(file), true);
    const char *list = shell("source \"$JOBS\"; compgen -A function job_")->out;
    char *names = scope_text(test_scope(), bytes_of(list));
    assert_contains(names, "job_");

    struct job running[JOBS_AT_ONCE] = {0};
    int failures = 0;
    size_t slot = 0;
    for (const char *name; (name = strsep(&names, "\n")) && *name;) {
        failures += finish_job(running[slot]);
        running[slot] = start_job(state, name);
        slot = (slot + 1) % JOBS_AT_ONCE;
    }
    for (slot = 0; slot < JOBS_AT_ONCE; slot++)
        failures += finish_job(running[slot]);
    assert_int_equal(failures, 0);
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
