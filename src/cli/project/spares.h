/*
 * Back-up files and the logs of jobs. They appear by themselves, so the digest of a listing or of a
 * tree leaves them out. A job that takes all that it lists takes them too, and so they have inputs
 * of their own: backups:NAME and logs:NAME, where NAME is that of the listing or the tree.
 */
#pragma once

#include "cli/project/project.h"

#include <time.h>

#define SPARES_BACK_UPS "@(*~|#*#|*.bak|*.orig)"
#define SPARES_LOGS "@(slurm-*.@(out|err)|nohup.out|*.[oe][0-9][0-9][0-9]*[0-9])"

/* Whether it is where the output of this very launch goes. */
bool spares_is_own_log(const char *path);

/* Whether code has a pattern for logs, other than to leave them out of a copy. */
bool spares_are_sought(const char *code);

/* Of the files that match `pattern`. It is INPUT_CHANGED if one is newer than `since`, unless that
 * is NULL. */
const char *spares_digest(struct scope *scope, const struct project *project, const char *pattern,
                          const char *name, const struct timespec *since);
