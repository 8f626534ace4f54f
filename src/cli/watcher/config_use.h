/*
 * How a job uses FILE. Its values are in the ID, but a job that walks through a mapping also goes
 * by the order of its keys.
 */
#pragma once

#include "cli/watcher/ledger.h"

struct config_use {
    struct scope *scope;
    const char *path; /* with its links resolved, or NULL if there is no FILE */
    size_t reads;
    const char *corpus; /* the same for the file of --corpus */
    bool has_read_corpus;
    json_t *handed_on; /* what source/lookups.py has said of the code, once it has been asked */
};

void config_use_open(struct scope *scope, const struct watch_plan *plan, struct config_use *use);

/* `path` has its links resolved. */
void config_use_note_read(struct config_use *use, const char *path);

/* `ledger` knows the job's code, and `is_seen` says that all of its reads were noted. */
void config_use_add_inputs(struct config_use *use, const struct ledger *ledger, bool is_seen,
                           json_t *inputs);
