/* Verdicts in words. Each reason is one line, which for a miss names the cause. */
#pragma once

#include "reuse/verdict.h"

enum {
    REASON_ID_DIGITS = 8 /* how much of an ID a reason shows */
};

/* "start", "resume", "done" or "wait". */
const char *action_name(enum action action);

/* "10 epochs", "1 step" or "no budget". */
const char *budget_text(struct scope *scope, struct budget budget);

const char *reason_for_run(struct scope *scope, const struct progress *progress,
                           const struct question *question, const struct verdict *verdict);

const char *reason_for_stage(struct scope *scope, const struct progress *progress,
                             const struct question *question, const struct verdict *verdict);

/* What the checkpoint is good for under the question, or why it is not. */
const char *reason_for_fit(struct scope *scope, const struct schedule schedules[UNIT_NONE],
                           const struct checkpoint *checkpoint, const struct question *question);
