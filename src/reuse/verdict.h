/* The reuse rule: from what is known of a model, to what a launcher should do next. */
#pragma once

#include "reuse/schedule.h"

struct checkpoint {
    struct id id;
    struct budget budget;          /* of its run */
    double position[UNIT_NONE];    /* its epoch and its step; NaN if not recorded */
    const char *layout;            /* may be NULL */
    const struct checkpoint *from; /* what its training resumed from, which is older; or NULL */
    bool resumable;
    bool final;
    bool missing;
    bool invalid;
};

/* A live claim on one of the model's runs. */
struct hold {
    struct budget budget;
    const char *holder;
    const struct checkpoint *from; /* may be NULL */
};

struct progress {
    struct schedule schedules[UNIT_NONE];
    const struct checkpoint *checkpoints; /* oldest first */
    size_t checkpoint_count;
    const struct hold *holds;
    size_t hold_count;
};

struct question {
    struct budget budget;
    const char *holder; /* who asks, and so need not wait for their own claims; may be NULL */
    const char *layout; /* may be NULL */
};

enum action {
    ACTION_START,
    ACTION_RESUME,
    ACTION_DONE,
    ACTION_WAIT,
};

/* What a checkpoint is good for. */
enum fit {
    FIT_DONE,
    FIT_RESUME,
    FIT_INVALID,
    FIT_MISSING,
    FIT_SPLICED,
    FIT_PAST_BUDGET,
    FIT_NO_BUDGET,
    FIT_NO_RATE,
    FIT_PAST_LIMIT,
    FIT_WEIGHTS_ONLY,
    FIT_OTHER_LAYOUT,
};

enum {
    VERDICT_MAX_SKIPPED = 3
};

struct verdict {
    enum action action;
    const struct checkpoint *checkpoint; /* the best that serves, or NULL */
    const struct hold *hold;             /* what to wait for */
    double remaining;                    /* in the budget's unit; NaN if that cannot be known */
    const struct checkpoint *skipped[VERDICT_MAX_SKIPPED]; /* best first, and then NULL */
};

/* NULL if the model has no such checkpoint. */
const struct checkpoint *progress_find(const struct progress *progress, const struct id *id);

struct verdict verdict_decide(const struct progress *progress, const struct question *question);

enum fit verdict_fit(const struct schedule schedules[UNIT_NONE],
                     const struct checkpoint *checkpoint, const struct question *question);

/*
 * How far runs of the two budgets are the same, in the unit of `wanted`. `rate` is steps per epoch;
 * if that is needed and is NaN, so is the result.
 */
double verdict_limit(const struct schedule schedules[UNIT_NONE], struct budget trained,
                     struct budget wanted, double rate);

/* Steps per epoch, by any checkpoint that records both; or NaN. */
double verdict_rate(const struct progress *progress);

/* The limit that can be hoped for: until there is a rate, some steps are taken to be no epochs. */
double verdict_reach(const struct progress *progress, struct budget trained, struct budget wanted);
