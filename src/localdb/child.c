#include "localdb/child.h"

#include "base/scope.h"
#include "localdb/datadir.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_LIMIT (4 * MIB)

enum {
    LOCK_FD = 3,
    EXIT_NO_ACCOUNT = 124,
    EXIT_NO_DIRECTORY,
    EXIT_NO_PROGRAM,
};

static bool become(const struct child_setting *setting)
{
    return setting->uid == geteuid() ||
           (setgroups(0, NULL) == 0 && setgid(setting->gid) == 0 && setuid(setting->uid) == 0);
}

/* Runs between fork and exec in a threaded program, so it makes only system calls. */
static _Noreturn void execute(const struct child_setting *setting, const char *directory,
                              const char *const *argv, char *const *environment, int output,
                              pid_t parent)
{
    setsid();
    const int lock = fcntl(setting->lock, F_DUPFD, LOCK_FD + 1);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(lock, LOCK_FD);
    closefrom(LOCK_FD + 1);

    /* Changing user clears the parent-death signal, so we set the signal afterwards. */
    if (!become(setting) || prctl(PR_SET_PDEATHSIG, SIGINT) != 0 || getppid() != parent)
        _exit(EXIT_NO_ACCOUNT);
    if (chdir(directory) != 0)
        _exit(EXIT_NO_DIRECTORY);

    sigset_t none;
    sigemptyset(&none);
    signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(argv[0], (char *const *)argv, environment);
    _exit(EXIT_NO_PROGRAM);
}

bool child_start(const struct child_setting *setting, const char *directory,
                 const char *const *argv, struct child *child, struct error *err)
{
    /* Neither our secrets nor the user's PG* variables are passed on. */
    SCOPE(scope);
    const char *path = getenv("PATH");
    char *const environment[] = {
        "LC_ALL=C", "TZ=UTC", scope_format(&scope, "PATH=%s", path ? path : "/usr/bin:/bin"), NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, ERROR_SYSTEM, "cannot run %s", argv[0]);

    const pid_t parent = getpid();
    *child = (struct child){.setting = setting, .pid = fork(), .output = ends[0]};
    if (child->pid == 0)
        execute(setting, directory, argv, environment, ends[1], parent);
    const bool ok = child->pid > 0 || error_errno(err, ERROR_SYSTEM, "cannot run %s", argv[0]);
    close(ends[1]);
    if (!ok)
        close(ends[0]);
    return ok;
}

/* A log that cannot be written, on a full disk say, must not hold PostgreSQL up. */
static void log_line(const char *path, const char *line)
{
    SCOPE(scope);
    struct error ignored;
    int fd;
    if (!datadir_open(path, O_WRONLY | O_CREAT | O_APPEND, &fd, &ignored))
        return;
    if (write(fd, line, strlen(line)) > 0 && lseek(fd, 0, SEEK_CUR) > (off_t)LOG_LIMIT)
        rename(path, scope_format(&scope, "%s.1", path));
    close(fd);
}

/* Keeps the last fatal message, with the details and hints that follow it. */
static void note_cause(struct child *child, const char *line, bool *continues)
{
    static const char *const marks[] = {"FATAL:", "PANIC:", "error:", "DETAIL:", "HINT:"};
    const size_t first_detail = 3;

    for (size_t i = 0; i < (*continues ? ARRAY_LEN(marks) : first_detail); i++) {
        const char *text = strstr(line, marks[i]);
        if (!text)
            continue;
        text += strlen(marks[i]);
        text += strspn(text, " ");
        const size_t kept = i < first_detail ? 0 : strlen(child->cause);
        snprintf(child->cause + kept, sizeof child->cause - kept, "%s%.*s", kept ? "; " : "",
                 (int)strcspn(text, "\n"), text);
        *continues = true;
        return;
    }
    *continues = false;
}

void child_follow(struct child *child)
{
    FILE *output = fdopen(child->output, "r");
    char line[4096];
    bool continues = false;
    while (fgets(line, sizeof line, output)) {
        log_line(child->setting->log_path, line);
        note_cause(child, line, &continues);
    }
    fclose(output);
}

static const char *failure_to_execute(int exit_status)
{
    switch (exit_status) {
    case EXIT_NO_ACCOUNT:
        return "cannot switch to PostgreSQL's user";
    case EXIT_NO_DIRECTORY:
        return "the user postgres cannot reach it; give a --data-dir that does not exist yet, "
               "below directories that anyone may enter, or run expid as an ordinary user";
    case EXIT_NO_PROGRAM:
        return "PostgreSQL's programs were not found; install the package postgresql, or give "
               "--database";
    default:
        return NULL;
    }
}

bool child_reap(struct child *child)
{
    int status = 0;
    waitpid(child->pid, &status, 0);
    if (WIFSIGNALED(status))
        snprintf(child->cause, sizeof child->cause, "ended by signal %d", WTERMSIG(status));
    else if (failure_to_execute(WEXITSTATUS(status)))
        snprintf(child->cause, sizeof child->cause, "%s", failure_to_execute(WEXITSTATUS(status)));
    else if (status == 0 || !child->cause[0])
        snprintf(child->cause, sizeof child->cause, "exit status %d", WEXITSTATUS(status));
    return status == 0;
}

bool child_run(const struct child_setting *setting, const char *directory, const char *const *argv,
               struct error *err)
{
    struct child child;
    if (!child_start(setting, directory, argv, &child, err))
        return false;
    child_follow(&child);
    return child_reap(&child) || error_set(err, ERROR_SYSTEM, "%s", child.cause);
}
