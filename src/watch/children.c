/*
 * Hooks for the end of a process. A script goes on after a step has crashed unless it is told not
 * to, and a pipe into tee hides the crash as well. Its exit status then says nothing of its result.
 */
#include "watch/report.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static __typeof__(wait4) *real_wait4;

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

// NOLINTBEGIN(readability-*)

EXPORTED pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    int own = 0;
    int *out = status ? status : &own;
    const pid_t ended = (real_wait4 ? real_wait4 : REAL(wait4))(pid, out, options, usage);
    if (ended > 0 && (WIFSIGNALED(*out) || WIFEXITED(*out)))
        report_program(kind_of_end(*out), ended, program_invocation_short_name);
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
__attribute__((constructor)) static void find_real_wait(void)
{
    real_wait4 = REAL(wait4);
}

// NOLINTEND(readability-*)
