/*
 * Hooks for the end of a process. A script goes on after a step has crashed unless it is told not
 * to, and a pipe into tee hides the crash as well. Its exit status then says nothing of its result.
 */
#include "watch/report.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static __typeof__(wait4) *real_wait4;
static __typeof__(_exit) *real_exit;

/* A closed pipe ends a writer. A shell that only hands on the status of a child which was stopped
 * has reported that child already. */
static enum event_kind kind_of_end(int status)
{
    const int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
    if (number == SIGTERM || number == SIGINT || number == SIGHUP)
        return WIFSIGNALED(status) ? EVENT_HALTED : EVENT_ENDED;
    if (status == 0 || number == SIGPIPE)
        return EVENT_ENDED;
    return number > 0 && number < NSIG ? EVENT_KILLED : EVENT_FAILED;
}

/* Where SIGPIPE is ignored, as under systemd or Python's os.system, `sort | head` ends sort with an
 * error instead. */
__attribute__((destructor)) static void report_closed_pipe(void)
{
    const int saved = errno;
    struct sigaction action;
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, 0) == 1 && output.revents & POLLERR &&
        sigaction(SIGPIPE, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        report_program(EVENT_UNHEARD, getpid(), program_invocation_short_name);
    errno = saved;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*)

/* Tools close their output before any destructor runs, or run none. */
EXPORTED int fclose(FILE *stream)
{
    if (stream == stdout)
        report_closed_pipe();
    return REAL(fclose)(stream);
}

EXPORTED void _exit(int status)
{
    report_closed_pipe();
    (real_exit ? real_exit : REAL(_exit))(status);
    __builtin_unreachable();
}

EXPORTED pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    int own = 0;
    int *out = status ? status : &own;
    const pid_t ended = (real_wait4 ? real_wait4 : REAL(wait4))(pid, out, options, usage);
    if (ended > 0 && (WIFSIGNALED(*out) || WIFEXITED(*out)))
        report_end(kind_of_end(*out), ended, WEXITSTATUS(*out));
    return ended;
}

EXPORTED pid_t wait3(int *status, int options, struct rusage *usage)
{
    return wait4(-1, status, options, usage);
}

EXPORTED pid_t waitpid(pid_t pid, int *status, int options)
{
    return wait4(pid, status, options, NULL);
}

EXPORTED pid_t wait(int *status)
{
    return wait4(-1, status, 0, NULL);
}

/* Shells wait in their signal handlers, where looking up the real call would not be safe. */
__attribute__((constructor)) static void find_real_calls(void)
{
    real_wait4 = REAL(wait4);
    real_exit = REAL(_exit);
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*)
