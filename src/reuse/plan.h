/* The reuse rule applied to many runs at once: what to train in which order, and what to keep. */
#pragma once

#include "reuse/verdict.h"

struct plan_item {
    struct id model;
    struct budget budget;
    struct progress progress;

    /* What plan_sweep finds. */
    struct verdict verdict;
    const struct plan_item *duplicate_of;
    const struct plan_item *follows;
    double remaining; /* if the plan is followed */
};

void plan_sweep(struct plan_item *items, size_t count);

/*
 * Marks the checkpoints that are the end of a run, the answer for one of `budgets`, or the one from
 * which a run would be extended.
 */
void plan_needed(const struct progress *progress, const struct budget *budgets, size_t count,
                 bool *is_needed);
