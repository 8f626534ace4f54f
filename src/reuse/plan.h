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
    struct declaration declaration; /* that its checkpoints are expected to have */
    struct progress progress;

    /* What plan_sweep finds. */
    struct verdict verdict;
    const struct plan_item *duplicate_of;
    const struct plan_item *follows; /* a shorter run, which is best trained first */
    double remaining;                /* if the plan is followed */
};

void plan_sweep(struct plan_item *items, size_t count);
