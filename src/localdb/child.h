/* Runs PostgreSQL's programs as child processes, whose output goes to a log of bounded size. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* What all the children have in common. */
struct child_setting {
    uid_t uid;
    gid_t gid;
    int lock; /* stays open in each child and its descendants, for as long as they live */
    const char *log_path;
};

struct child {
    const struct child_setting *setting;
    pid_t pid;
    int output;
    char cause[700]; /* once it has ended: its last fatal message, or else its exit status */
};

/*
 * Runs `argv` in `directory`, in a session of its own, so that Ctrl-C does not reach it. It gets
 * SIGINT if the calling thread ends first, even by kill -9.
 */
bool child_start(const struct child_setting *setting, const char *directory,
                 const char *const *argv, struct child *child, struct error *err);

/* Logs the child's output until it and all its descendants have ended. The child is not reaped yet,
 * so its `pid` cannot be reused and is still safe to signal. */
void child_follow(struct child *child);

/* Comes after child_follow, and says whether the child succeeded. */
bool child_reap(struct child *child);

/* child_start, child_follow and child_reap in turn. */
bool child_run(const struct child_setting *setting, const char *directory, const char *const *argv,
               struct error *err);
