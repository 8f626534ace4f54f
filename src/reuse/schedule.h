/* How much of a run is the same whatever its budget: limit(budget) = keep * budget - tail. */
#pragma once

#include "identity/budget.h"
#include "identity/profile/catalog.h"

struct schedule {
    double keep;
    struct budget tail;     /* its amount is 0 if there is none */
    struct budget shortest; /* a run with a smaller budget shares nothing; 0 if any may */
    bool whole_epochs;      /* what follows the budget's last whole epoch is not shared */
    const char *pointer;    /* the field of the model config that decided, or NULL */
    const char *reason;     /* a short clause that names that field, or says what was assumed */
};

/*
 * Judges a model's config, as hashed, by the profile that its node names as `rules`. One model can
 * have runs of both units, so this fills `schedules[UNIT_EPOCHS]` and `schedules[UNIT_STEPS]`.
 */
void schedule_judge(struct scope *scope, const struct profile *profile, const json_t *config,
                    struct schedule schedules[UNIT_NONE]);

/* Changes whenever the profile could judge a config otherwise, so that a judgement can be kept. */
uint64_t schedule_rules_hash(const struct profile *profile);
