/*
 * Programs that a test runs. A test program that links this runs under a supervisor, which ends
 * every process that it leaves behind, and removes its directories, however it ends.
 */
#pragma once

#include "support/test.h"

#include <sys/types.h>

/* A list of strings that ends in NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A new, empty directory, which the user `postgres` can pass through. */
const char *test_directory(void);

/* Writes a file of that name in a new directory, and returns its path. */
const char *test_write(const char *name, const char *content);

/* The `expid` under test. */
const char *test_program(void);

struct test_process {
    pid_t pid;
    const char *directory; /* holds the files `out` and `err` */
    bool ended;
    int status; /* as a shell reports it: 128 more than the signal, if one ended it */
    const char *out;
    const char *err;
};

/*
 * Starts `words[0]` with nothing on standard input. It gets no EXPID_ setting but those among
 * `variables`, which are each NAME=VALUE and may be NULL.
 */
struct test_process *test_spawn(const char *const *words, const char *const *variables);

/* Waits up to `seconds` for its end, and brings `ended`, `status`, `out` and `err` up to date. */
bool test_poll(struct test_process *process, double seconds);

/* Waits for its end, and fails the test after two minutes. Returns `process`. */
struct test_process *test_wait(struct test_process *process);

/* Signals a process and all its descendants. */
void test_signal_tree(pid_t root, int signal_number);

#define assert_exit(process, expected)                                                             \
    do {                                                                                           \
        const struct test_process *ended_ = (process);                                             \
        if (ended_->status != (expected))                                                          \
            fail_msg("exit status %d, not %d:\n%s%s", ended_->status, expected, ended_->out,       \
                     ended_->err);                                                                 \
    } while (0)
