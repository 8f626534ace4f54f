/*
 * Watching a job, to learn its inputs.
 *
 * The library of src/watch/ is preloaded into the job, and appends events to a log. Both are files
 * in our memory, which the job reaches through /proc, so nothing is installed and a noexec mount
 * does not matter. A thread of ours follows the log, and digests each file soon after it is read.
 * It answers for the inputs so far on a socket that is named after the claim, both to the main
 * thread and to `expid checkpoint` inside the job.
 */
#pragma once

#include "cli/watcher/plan.h"

#include <sys/types.h>
#include <time.h>

struct watcher;

/* Call it just before the job starts. The scope owns the watcher, and stops its thread. */
bool watcher_open(struct scope *scope, const struct watch_plan *plan, const char *claim,
                  struct watcher **watcher, struct error *err);

/* The NAME=VALUE settings that the job needs, and then NULL. */
const char *const *watcher_variables(const struct watcher *watcher);

/* When the job last asked for its inputs, to record a checkpoint. Zero if it never has. */
struct timespec watcher_last_record(const struct watcher *watcher);

/* Starts following the job, whose first process was started as `program`. */
void watcher_start(struct watcher *watcher, pid_t leader, const char *program);

/*
 * Gives {"inputs", "unseen"} for all that the claim's job has done so far. NULL if no watcher on
 * this machine has that claim, or if it is still digesting after `seconds`.
 */
json_t *watcher_ask(struct scope *scope, const char *claim, double seconds);
