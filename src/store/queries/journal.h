/* Replaying a launcher's journal. sql/code/097_journal.sql has the rules. */
#pragma once

#include "store/queries/results.h"

/* Adds to an entry what the store needs to know of its result. */
void journal_put_result(struct scope *scope, const struct result *result, json_t *entry);

/* One row, with `refusal` and `reply`. `launch` is NULL unless the attempt was offline. */
struct job *journal_apply(struct scope *scope, const struct target *target, const struct id *claim,
                          const json_t *launch, const json_t *entries, const char *author);

/* One row, with the database's time as `now`. */
struct job *journal_read_clock(struct scope *scope);
