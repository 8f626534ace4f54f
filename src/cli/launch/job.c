#include "cli/launch/job.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP};

static volatile sig_atomic_t group;
static volatile sig_atomic_t interruption;

static void pass_on(int number)
{
    const int saved = errno;
    if (number == SIGTSTP) {
        /* The job has no terminal, so it would ignore SIGTSTP. */
        kill(-group, SIGSTOP);
        raise(SIGSTOP);
    } else {
        interruption = number;
        kill(-group, number);
    }
    kill(-group, SIGCONT);
    errno = saved;
}

static void wake(int number)
{
    (void)number;
}

/* A signal that is ignored, as under nohup, stays so. */
static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < ARRAY_LEN(passed_on); i++) {
        struct sigaction action;
        sigaction(passed_on[i], NULL, &action);
        if (action.sa_handler != SIG_IGN)
            sigaction(passed_on[i], &(struct sigaction){.sa_handler = handler}, NULL);
    }
}

/*
 * The job must die if we are killed, but we cannot catch SIGKILL. So a guard process reads the
 * job's ID from a pipe, waits for our end of the pipe to close, and then kills the job's process
 * group.
 */
static pid_t start_guard(int *to_guard)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    const pid_t guard = fork();
    if (guard == 0) {
        pid_t leader;
        char byte;
        setsid();
        close(ends[1]);
        if (read(ends[0], &leader, sizeof leader) > 0 && read(ends[0], &byte, 1) == 0)
            kill(-leader, SIGKILL);
        _exit(0);
    }
    close(ends[0]);
    *to_guard = ends[1];
    return guard;
}

/*
 * The job gets a session of its own, so that it has its own process group and can still read from
 * the terminal. The child gives the guard its ID before exec, so that the job never runs unguarded.
 * Returns 0, or the errno that kept it from running.
 */
static int spawn(struct job *job, const char *const *words, const char *const *variables,
                 const sigset_t *mask, int to_guard)
{
    int failures[2];
    if (pipe2(failures, O_CLOEXEC) != 0)
        return errno;
    relay_open(&job->relay);
    job->leader = fork();
    if (job->leader == 0) {
        const pid_t self = setsid();
        relay_attach(&job->relay);
        for (const char *const *setting = variables; *setting; setting++)
            putenv((char *)*setting);
        if (write(to_guard, &self, sizeof self) > 0 && sigprocmask(SIG_SETMASK, mask, NULL) == 0)
            execvp(words[0], (char *const *)words);
        _exit(write(failures[1], &errno, sizeof errno) < 0);
    }
    int failure = job->leader < 0 ? errno : 0;
    relay_detach(&job->relay);
    close(failures[1]);
    if (read(failures[0], &failure, sizeof failure) > 0)
        waitpid(job->leader, NULL, 0);
    close(failures[0]);
    return failure;
}

bool job_start(struct job *job, const char *const *words, const char *const *variables,
               struct error *err)
{
    *job = (struct job){0};
    /* The job's orphans become our children, so that their end is seen. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = wake}, NULL);

    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    int to_guard = -1;
    job->guard = start_guard(&to_guard);
    const int failure = job->guard < 0 ? errno : spawn(job, words, variables, &before, to_guard);
    if (failure) {
        job_release(job);
    } else {
        group = job->leader;
        handle_signals(pass_on);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);

    job->status = failure == ENOENT ? 127 : 126;
    errno = failure;
    return !failure || error_errno(err, ERROR_INPUT, "cannot run %s", words[0]);
}

static void reap(struct job *job)
{
    int status;
    /* The watcher's thread waits for its own helpers. */
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;) {
        if (ended == job->guard)
            job->guard = -1;
        if (ended == job->leader) {
            job->has_ended = true;
            job->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        }
    }
}

bool job_wait(struct job *job, double seconds)
{
    const double deadline = clock_now() + seconds;
    /* SIGCHLD cuts a sleep short, unless it comes just before. */
    for (reap(job); !job->has_ended && clock_now() < deadline; reap(job))
        clock_sleep(fmin(deadline - clock_now(), 0.5));
    return job->has_ended;
}

bool job_lingers(struct job *job)
{
    reap(job);
    return kill(-job->leader, 0) == 0;
}

void job_signal(const struct job *job, int number)
{
    kill(-job->leader, number);
}

int job_interruption(void)
{
    return interruption;
}

void job_release(struct job *job)
{
    if (job->guard > 0) {
        kill(job->guard, SIGKILL);
        while (waitpid(job->guard, NULL, 0) < 0 && errno == EINTR)
            ;
        job->guard = -1;
    }
    /* Slurm may signal the job before us. If ours then killed us, the claim would have to lapse. */
    if (job->status == 128 + SIGTERM)
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    handle_signals(SIG_DFL);
}
