/*
 * Files that a job writes outside its own directory, and reads back. They pass for its own work.
 * But the jobs of a sweep may all write features.npy, and then train on one another's. So each
 * launch signs those files in the user's cache, and sees later whether its name is still there.
 */
#pragma once

#include "cli/watcher/ledger.h"

/* Paths have their links resolved. */
struct scratch_files {
    const char *signature;
    json_t *places; /* by file that the job has written, where it is signed */
    json_t *read;   /* the set of those that it has read back */
    json_t *lost;   /* the set of those that another launch signed between two of its writes */
};

/* The scope owns it, and takes the signatures away when it closes. */
struct scratch_files *scratch_open(struct scope *scope);

void scratch_note_write(struct scratch_files *files, const char *path);
void scratch_note_read(struct scratch_files *files, const char *path);

/* Counts as changed each that was read back, and that another launch has written too. Those in
 * `caches` count by what they hold, whoever wrote it. */
void scratch_add_inputs(const struct scratch_files *files, const json_t *caches,
                        struct ledger *ledger);
