/*
 * Python takes cached bytecode for current if its source has the same size, and the same time to
 * the second. After a quick edit such as that of 0.1 to 0.2, a job may so run the old code, while
 * its result is recorded for the new.
 */
#pragma once

#include "cli/watcher/ledger.h"

/* Before the job starts, removes the bytecode that may be older than the code in the ID. */
void bytecode_remove_stale(const struct watch_plan *plan);

/* For bytecode that the job has read. If it is stale, the source has changed. */
void bytecode_check(struct ledger *ledger, const char *path, const char *source);
