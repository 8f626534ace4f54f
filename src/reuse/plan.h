/* The reuse rule applied to many runs at once: what to train, and in which order. */
#pragma once

#include "reuse/verdict.h"

enum {
    PLAN_MAX_ITEMS = 10000
};

struct plan_item {
    struct id model;
    struct reuse_key key;
    struct question question;
    struct declaration declaration; /* for its checkpoints; if unstated, plan_sweep predicts it */
    struct progress progress;       /* of the model alone, until plan_sweep has it joined */

    /* What plan_sweep finds. */
    struct verdict verdict;
    const struct plan_item *duplicate_of;
    const struct plan_item *follows; /* a shorter run, which is best trained first */
    double remaining;                /* if the plan is followed */
};

/* Gives an item the `key` and `progress` that take its peers into account. True if it has any. */
typedef bool plan_join(void *context, struct plan_item *item);

/* The items' questions differ only in their budgets. The verdicts point into `scope`. */
void plan_sweep(struct scope *scope, struct plan_item *items, size_t count, plan_join *join,
                void *context);
