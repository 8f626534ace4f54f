/*
 * Labels: what a job can see and no ID holds, such as its run_name, the path of its data, its
 * commit or a file's time. Nearly every job logs some, so they cannot all count. Each one counts
 * unless clients/python/expid/labels shows from the job's source that it is harmless.
 */
#pragma once

#include "cli/watcher/ledger.h"

struct labels {
    struct scope *scope;
    const struct watch_plan *plan;
    json_t *at_start; /* the digests that the directory's name and git's labels had */
    json_t *question; /* the last one that was asked */
    json_t *used;     /* the set that it gave, or NULL if the source could not be read */
    json_t *names;    /* for each field, an array of the last names in its values */
    json_t *opened;   /* the set of fields that the path of a file which the job read holds */
    json_t *reread;   /* the same for the text of a note that the job wrote and read back */
    json_t *listed;   /* the set of names that the job gave to files, and then found in a listing */
    json_t *repositories; /* the version of each file that tells the state of another checkout */
    bool has_reread_line; /* a note of its own as short as a commit or a path */
    bool has_run_git;
    bool has_left_data; /* by a path that goes into it and then upwards */
    bool has_read_data, has_probed_data;
};

/* Call it before the job starts. */
void labels_open(struct scope *scope, const struct watch_plan *plan, struct labels *labels);

/* Notes that the job has read a file, which it may have written itself. */
void labels_note_read(struct labels *labels, const char *path, bool is_own);

/* Notes the same, in case it is one of git's files in another checkout than the project. */
void labels_note_repository(struct labels *labels, const char *path, uint64_t version);

/* Reads the job's source. `tracked` is NULL if the job was seen. */
void labels_follow(struct labels *labels, const struct ledger *seen, const struct ledger *tracked);

/* Whether the job may take a setting from a label. labels/marks.py has their names. */
bool labels_uses(const struct labels *labels, const char *label);

/* Counts those files of git's, if the job may take a setting from what git says. */
void labels_add_repositories(const struct labels *labels, struct ledger *ledger);

/* Adds those that count to `inputs`, which must have the job's files already. */
void labels_add_inputs(const struct labels *labels, json_t *inputs);
