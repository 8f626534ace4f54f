#include "support/process.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char root_directory[] = "/tmp/expid-test-XXXXXX";

static int shell_status(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void signal_descendants(pid_t parent, int signal_number)
{
    SCOPE(scope);
    glob_t found;
    if (glob("/proc/[0-9]*/stat", 0, NULL, &found) != 0)
        return;
    for (char **path = found.gl_pathv; *path; path++) {
        struct bytes line;
        struct error err;
        if (!file_read(&scope, *path, 4 * KIB, &line, &err))
            continue;
        /* The line begins "PID (NAME) STATE PARENT". */
        const char *name_end = strrchr(line.data, ')');
        if (name_end && strtol(name_end + 3, NULL, 10) == parent)
            test_signal_tree((pid_t)strtol(line.data, NULL, 10), signal_number);
    }
    globfree(&found);
}

void test_signal_tree(pid_t root, int signal_number)
{
    /* A stopped parent forks no more, and a dead one no longer leads to its children. */
    if (signal_number == SIGSTOP)
        kill(root, SIGSTOP);
    signal_descendants(root, signal_number);
    kill(root, signal_number);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

/* SIGTERM comes first, because a PostgreSQL that is killed leaves its shared memory behind. */
static void clean_up(void)
{
    signal_descendants(getpid(), SIGCONT);
    signal_descendants(getpid(), SIGTERM);
    const double deadline = clock_now() + 10;
    while (waitpid(-1, NULL, WNOHANG) >= 0) {
        if (clock_now() > deadline)
            signal_descendants(getpid(), SIGKILL);
        clock_sleep(0.01);
    }
    nftw(root_directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* The tests run in a child. This process adopts their orphans, so that none can escape. */
__attribute__((constructor)) static void supervise(void)
{
    if (!mkdtemp(root_directory) || chmod(root_directory, 0711) != 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        abort();

    sigset_t watched, usual;
    sigemptyset(&watched);
    const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < ARRAY_LEN(signals); i++)
        sigaddset(&watched, signals[i]);
    sigprocmask(SIG_BLOCK, &watched, &usual);

    const pid_t tests = fork();
    if (tests < 0)
        abort();
    if (tests == 0) {
        sigprocmask(SIG_SETMASK, &usual, NULL);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setvbuf(stdout, NULL, _IOLBF, 0);
        setenv("XDG_STATE_HOME", root_directory, true); /* for launchers' journals */
        return;
    }
    for (;;) {
        const int received = sigwaitinfo(&watched, NULL);
        if (received > 0 && received != SIGCHLD)
            kill(tests, SIGKILL);
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == tests) {
                clean_up();
                _exit(shell_status(status));
            }
    }
}

const char *test_directory(void)
{
    char *path = scope_format(test_scope(), "%s/XXXXXX", root_directory);
    assert_non_null(mkdtemp(path));
    assert_int_equal(chmod(path, 0711), 0);
    return path;
}

const char *test_write(const char *name, const char *content)
{
    const char *path = scope_format(test_scope(), "%s/%s", test_directory(), name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(content, file);
    assert_int_equal(fclose(file), 0);
    return path;
}

const char *test_program(void)
{
    const char *program = getenv("EXPID_PROGRAM");
    return program ? program : "./expid";
}

static const char *stream_path(const struct test_process *process, const char *name)
{
    return scope_format(test_scope(), "%s/%s", process->directory, name);
}

/* `variables` come first, because getenv takes the first of two with one name. */
static char **environment_with(struct scope *scope, const char *const *variables)
{
    struct buffer list = {.scope = scope};
    for (; variables && *variables; variables++)
        buffer_append(&list, variables, sizeof *variables);
    for (char **inherited = environ; *inherited; inherited++)
        if (strncmp(*inherited, "EXPID_", strlen("EXPID_")) != 0)
            buffer_append(&list, inherited, sizeof *inherited);
    buffer_append(&list, &(char *){NULL}, sizeof(char *));
    return (char **)list.data;
}

struct test_process *test_spawn(const char *const *words, const char *const *variables)
{
    SCOPE(scope);
    struct test_process *process = SCOPE_NEW(test_scope(), struct test_process);
    *process = (struct test_process){.directory = test_directory(), .out = "", .err = ""};

    const int flags = O_WRONLY | O_CREAT | O_APPEND;
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_addopen(&streams, 0, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&streams, 1, stream_path(process, "out"), flags, 0600);
    posix_spawn_file_actions_addopen(&streams, 2, stream_path(process, "err"), flags, 0600);
    const int failure = posix_spawnp(&process->pid, words[0], &streams, NULL, (char *const *)words,
                                     environment_with(&scope, variables));
    posix_spawn_file_actions_destroy(&streams);
    if (failure)
        fail_msg("running %s: %s", words[0], strerror(failure));
    return process;
}

bool test_poll(struct test_process *process, double seconds)
{
    const double deadline = clock_now() + seconds;
    while (!process->ended) {
        int status;
        process->ended = waitpid(process->pid, &status, WNOHANG) == process->pid;
        if (process->ended)
            process->status = shell_status(status);
        else if (clock_now() < deadline)
            clock_sleep(0.002);
        else
            break;
    }
    process->out = test_file(stream_path(process, "out")).data;
    process->err = test_file(stream_path(process, "err")).data;
    return process->ended;
}

struct test_process *test_wait(struct test_process *process)
{
    if (!test_poll(process, 120))
        fail_msg("process %d does not end:\n%s%s", (int)process->pid, process->out, process->err);
    return process;
}
