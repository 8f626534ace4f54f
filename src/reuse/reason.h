/* Verdicts in words. */
#pragma once

#include "reuse/verdict.h"

/* "start", "resume", "done" or "wait". */
const char *action_name(enum action action);

/* "10 epochs", "1 step" or "no budget". */
const char *budget_text(struct scope *scope, struct budget budget);

const char *reason_for_verdict(struct scope *scope, const struct progress *progress,
                               const struct question *question, const struct verdict *verdict);

/* What the checkpoint is good for under the question, or why it is not. */
const char *reason_for_fit(struct scope *scope, const struct schedule schedules[UNIT_NONE],
                           const struct checkpoint *checkpoint, const struct question *question);

/* The schedule of a run of that budget, which for a run without one shares nothing. */
const struct schedule *schedule_for(const struct schedule schedules[UNIT_NONE],
                                    struct budget budget);
