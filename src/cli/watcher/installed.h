/*
 * The variables that installed software reads. Python and the shells look them up in tables of
 * their own, where no hook sees it, so we go by the source of each module and script that is
 * loaded.
 */
#pragma once

#include "cli/watcher/ledger.h"

/* Counts the variables that the file at `path` asks for, if it is Python or shell source. */
void installed_add_variables(struct ledger *ledger, const char *path);
