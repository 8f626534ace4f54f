/*
 * The command that `expid run` wraps, with all the processes that it starts. There is one job at a
 * time. It gets the signals that this process gets, and is killed if this process is.
 */
#pragma once

#include "base/error.h"
#include "cli/launch/relay.h"

#include <sys/types.h>

struct job {
    pid_t leader;
    pid_t guard;
    struct relay relay;
    bool has_ended; /* the leader has ended, though other processes may linger */
    int status;     /* as a shell reports it */
};

/*
 * `variables` are NAME=VALUE settings for the job alone. Both lists end with NULL. If the program
 * cannot be run, `status` is 126 or 127.
 */
bool job_start(struct job *job, const char *const *words, const char *const *variables,
               struct error *err);

/* Waits up to `seconds` for the leader's end, and says whether it has come. */
bool job_wait(struct job *job, double seconds);

/* Whether any of its processes is left. */
bool job_lingers(struct job *job);

void job_signal(const struct job *job, int number);

/* The last signal that was passed on to the job, or 0. */
int job_interruption(void);

/* Leaves the job's remaining processes alone, and gives the signals their usual effect again. */
void job_release(struct job *job);
