/* Totals, as sql/code/150_totals.sql keeps them. */
#pragma once

#include "store/engine/job.h"

/* A row of totals, and then one for each period. `unit` is hour, day, week or month. */
struct job *stats_read(struct scope *scope, const char *unit, int64_t periods);

/* One row of the same totals, with `unindexed`: roughly how many nodes have yet to be indexed. */
struct job *stats_read_gauges(struct scope *scope);

/* Adds what has been written since the last time to the hourly totals. Any server may. */
bool stats_roll_up(struct session *session, struct error *err);
