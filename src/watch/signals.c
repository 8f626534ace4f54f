/*
 * Hooks for signals. A trainer that is told to stop often saves what it has and exits with 0, so
 * only the signal shows that its result is half made. Jobs also stop their own helpers, so we say
 * which signals the job itself has sent.
 */
#include "watch/report.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

typedef void (*handler)(int, siginfo_t *, void *);

static volatile handler handlers[NSIG];
static __typeof__(sigaction) *real_sigaction;
static __typeof__(kill) *real_kill;

static bool asks_to_stop(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGUSR1;
}

/* The kernel passes all three arguments to either kind of handler, and so do we. */
static void relay(int number, siginfo_t *info, void *context)
{
    report_program(EVENT_SIGNALLED, getpid(), program_invocation_short_name);
    handlers[number](number, info, context);
}

/* Puts the relay in the place of a handler. A child of vfork, which shares our table, only ever
 * restores the default, and so leaves the table alone. */
static void disguise(int number, struct sigaction *action)
{
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN ||
        action->sa_handler == SIG_ERR || action->sa_sigaction == relay)
        return;
    handlers[number] = action->sa_sigaction;
    action->sa_sigaction = relay;
}

// NOLINTBEGIN(readability-*)

EXPORTED int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    __typeof__(sigaction) *real = real_sigaction ? real_sigaction : REAL(sigaction);
    if (!asks_to_stop(number))
        return real(number, action, old);
    const handler before = handlers[number];
    struct sigaction own;
    if (action) {
        own = *action;
        disguise(number, &own);
    }
    const int result = real(number, action ? &own : NULL, old);
    if (result == 0 && old && old->sa_sigaction == relay)
        old->sa_sigaction = before;
    return result;
}

EXPORTED sighandler_t signal(int number, sighandler_t given)
{
    if (!asks_to_stop(number))
        return REAL(signal)(number, given);
    const handler before = handlers[number];
    struct sigaction action = {.sa_handler = given};
    disguise(number, &action);
    action.sa_handler = REAL(signal)(number, action.sa_handler);
    if (action.sa_sigaction == relay)
        action.sa_sigaction = before;
    return action.sa_handler;
}

/* A process that kills itself outright has crashed. */
EXPORTED int kill(pid_t pid, int number)
{
    if (asks_to_stop(number) || (number == SIGKILL && pid != getpid()))
        report_program(EVENT_STOPPED, pid ? pid : -getpgrp(), program_invocation_short_name);
    return (real_kill ? real_kill : REAL(kill))(pid, number);
}

EXPORTED int killpg(pid_t group, int number)
{
    if (group >= 0)
        return kill(-group, number);
    errno = EINVAL;
    return -1;
}

/* Handlers make these calls, and looking them up would not be safe there. */
__attribute__((constructor)) static void find_real_calls(void)
{
    const int saved = errno;
    real_sigaction = REAL(sigaction);
    real_kill = REAL(kill);
    (void)signal(0, SIG_ERR); /* which only fails */
    errno = saved;
}

// NOLINTEND(readability-*)
