/*
 * What the job inherits and may read without opening anything: standard input, which may be a
 * terminal, and the descriptors above 2. No hook sees every way to read those, so the kernel is
 * asked to tell when one of them has been read.
 */
#pragma once

#include "cli/watcher/ledger.h"

struct streams {
    int events;        /* an inotify descriptor */
    json_t *names;     /* by the number of each watch, the input that it stands for */
    int terminal;      /* the number of the terminal's watch, or -1 */
    bool had_terminal; /* we were in its foreground at the last look */
};

/* Call it before the job starts. One that cannot be watched counts at once. */
void streams_open(struct scope *scope, struct streams *streams, struct ledger *ledger);

/* Counts those that have been read since the last call. */
void streams_settle(struct streams *streams, struct ledger *ledger);
