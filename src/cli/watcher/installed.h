/*
 * What installed software brings into a job: the variables that it reads, and the checkouts that it
 * points to. Python and the shells look variables up in tables of their own, where no hook sees it,
 * so we go by the source of each module and script that is loaded.
 */
#pragma once

#include "cli/watcher/ledger.h"

/* Counts the variables that the file at `path` asks for, if it is Python or shell source. */
void installed_add_variables(struct ledger *ledger, const char *path);

/* Counts the variables that a program reads by rules of its own, which no file spells. */
void installed_add_built_in(struct ledger *ledger, const char *program);

/* Counts the use of `path` if that is where conda finds the variables to set for an environment. */
void installed_add_activation(struct ledger *ledger, const struct event *event, const char *path);

/* Counts each editable install that may have led the job to some of its code. */
void installed_add_editables(struct ledger *ledger);
