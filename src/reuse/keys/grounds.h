/* The equivalences that a verdict rests on, and saying so. */
#pragma once

#include "reuse/verdict.h"

struct grounds {
    const struct equivalence **items; /* oldest first */
    size_t count;
};

struct grounds grounds_of(struct scope *scope, const struct equivalences *all,
                          const struct verdict *verdict);

/* The verdict's reason, with a clause on the equivalences if it rests on any. */
const char *grounds_explain(struct scope *scope, const struct grounds *grounds,
                            const struct verdict *verdict, const char *reason);

/* Writes the member `equivalences`, unless there are none. */
void grounds_write(struct buffer *out, const struct grounds *grounds);
