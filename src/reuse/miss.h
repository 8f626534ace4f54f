/* Why a model has no checkpoint, when a model that is nearly the same has one. */
#pragma once

#include "reuse/verdict.h"

/*
 * One line, such as "src/model.py has changed since model 27187073", from the comparison of that
 * stored model with the one that was asked for. NULL if they differ in more than code and a few
 * fields, since the two are then simply different experiments.
 */
const char *miss_describe(struct scope *scope, const struct comparison *comparison,
                          const struct id *model);

/* The line, and then the command that would make a hit of it, unless no equivalence could. */
const char *miss_add_step(struct scope *scope, const char *line,
                          const struct comparison *comparison, const struct id *stored,
                          const struct id *asked);

/* A line and the command for a start that is only due to an edited input. Otherwise NULL. */
const char *miss_of_input(struct scope *scope, const struct progress *progress,
                          const struct question *question, const struct verdict *verdict,
                          const struct id *asked);
