/* What a model's profile says about reusing its checkpoints: how much of a run is the same
 * whatever its budget, and what the framework's own resume does to it. */
#pragma once

#include "identity/budget.h"
#include "identity/profile/catalog.h"
#include "identity/resume.h"

/* A run is the same as any longer one up to limit(budget) = keep * budget - tail. */
struct limit {
    double keep;
    struct budget tail;     /* its amount is 0 if there is none */
    struct budget shortest; /* a run with a smaller budget shares nothing; 0 if any may */
    bool whole_epochs;      /* what follows the budget's last whole epoch is not shared */
    const char *pointer;    /* the field of the model config that decided, or NULL */
    const char *reason;     /* a short clause that names that field, or says what was assumed */
};

struct schedule {
    /* For a checkpoint that does not say whether it is budget-free. */
    struct limit by_rules;
    /* Whether `by_rules` rests on a framework's or a team's own rule (the basis `profile`),
     * rather than on a config that is the whole recipe (the basis `config`). */
    bool rests_on_profile;
    /* For a checkpoint with `budget_free: true`. Rules that only guess at the code do not apply. */
    struct limit if_budget_free;
    /* For a checkpoint that does not say what resuming from it does. */
    enum resume_kind resume;
    const char *resume_reason; /* a short clause; empty if `resume` is RESUME_UNKNOWN */
};

/*
 * Judges a model's config, as hashed, by the profile that its node names as `rules`. One model can
 * have runs of both units, so this fills `schedules[UNIT_EPOCHS]` and `schedules[UNIT_STEPS]`.
 */
void schedule_judge(struct scope *scope, const struct profile *profile, const json_t *config,
                    struct schedule schedules[UNIT_NONE]);

/* Whether two configs of a model share and resume their checkpoints alike. */
bool schedule_is_alike(const struct profile *profile, const json_t *a, const json_t *b);

/* Empties the texts, so that the schedule can outlive the scope in which it was judged. */
void schedule_drop_texts(struct schedule *schedule);

/* Changes whenever the profile could judge a config otherwise, so that a judgement can be kept. */
uint64_t schedule_rules_hash(const struct profile *profile);
