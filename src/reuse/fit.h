/*
 * What one checkpoint is good for, to one launcher.
 *
 * A checkpoint can be wrong for a launcher in three ways: its training depended on the budget, on
 * an input that has changed, or on not being interrupted. Each is judged when the question is
 * asked, for the checkpoint and for all that it was resumed from, and no judgement is stored. So a
 * corrected rule or record takes effect at once, also on the results that were built on it.
 */
#pragma once

#include "reuse/sharing.h"

struct question {
    struct budget budget;
    const char *holder;   /* who asks, and so need not wait for their own claims; may be NULL */
    const char *layout;   /* may be NULL */
    const json_t *inputs; /* as the launcher finds them now; may be NULL */
    const char *author;   /* the name of the holder's token */
    const json_t *unseen; /* as keys, the places that the launcher cannot read; may be NULL */
    bool any_inputs;      /* for views: inputs are not compared */
    bool is_consumer;     /* it only reads a stage's output, so an input given as null matches */
    bool needs_inputs;    /* a result that records none does not serve */
    bool is_recording;    /* its own use of the budget is judged later, by what it records */
    bool exact;           /* only exact resumes, and results made by them */
    bool lossy;           /* accepts a lossy resume of its own run, and results made by one */
    bool fresh;           /* wants nothing offered */
};

/*
 * The order matters. From FIT_WEIGHTS_ONLY on, the checkpoint does serve the budget, and something
 * else is amiss. From FIT_PENDING on, only its inputs are.
 */
enum fit {
    FIT_DONE,
    FIT_RESUME,
    FIT_INVALID,
    FIT_MISSING,
    FIT_UNSEEN,
    FIT_WITHHELD,
    FIT_STRANDED,
    FIT_SPLICED,
    FIT_PAST_BUDGET,
    FIT_NO_BUDGET,
    FIT_USES_BUDGET,
    FIT_NO_RATE,
    FIT_PAST_LIMIT,
    FIT_NOT_BORROWED, /* it would serve its own model at this budget, but not the asker */
    FIT_WEIGHTS_ONLY,
    FIT_OTHER_LAYOUT,
    FIT_PAST_STOP,
    FIT_MADE_INEXACTLY,
    FIT_RESUMES_INEXACTLY,
    FIT_NO_INPUTS,
    FIT_PENDING,
    FIT_INPUT_DIFFERS,
    FIT_INPUT_UNTOLD,
    FIT_INPUT_UNASKED,
};

/* Whether a run of the question's budget passes through a checkpoint that fits so. */
static inline bool fit_is_on_the_way(enum fit fit)
{
    return fit <= FIT_RESUME || fit >= FIT_WEIGHTS_ONLY;
}

/*
 * Replaces the checkpoints by copies that have a `summary`, and gives those. Judging one then costs
 * the same however many resumes lie behind it. The schedules must not change afterwards.
 */
struct checkpoint *fit_summarize(struct scope *scope, struct progress *progress);

/* The checkpoint's inputs must have been compared with the question's. */
enum fit fit_of(const struct schedule schedules[UNIT_NONE], const struct checkpoint *checkpoint,
                const struct question *question);

/*
 * If the checkpoint does not serve, but an earlier one that is otherwise the same may: the last
 * position at which one can, or infinity if that cannot be told from this one. Otherwise 0.
 */
double fit_last_position(const struct schedule schedules[UNIT_NONE],
                         const struct checkpoint *checkpoint, const struct question *question);

/* What the asker is taken to declare, if it resumes from another model's checkpoint. */
const struct declaration *fit_asker_declaration(const struct checkpoint *checkpoint);

/* Whether it is known to have other inputs than the launcher's. */
bool fit_has_other_inputs(const struct checkpoint *checkpoint, const struct question *question);

/* Whether it comes of a resume across budgets that the rule, as it now stands, would not allow. */
bool fit_is_spliced(const struct schedule schedules[UNIT_NONE],
                    const struct checkpoint *checkpoint);

/* Whether it comes of a resume from another model, which is not equivalent to its own. */
bool fit_is_stranded(const struct checkpoint *checkpoint);

/* Whether it, or any checkpoint that it was resumed from, awaits its owner's confirmation. */
bool fit_is_withheld(const struct checkpoint *checkpoint);

/* Of the one step of resuming from the checkpoint. */
enum fidelity fidelity_of_resume(const struct schedule schedules[UNIT_NONE],
                                 const struct checkpoint *checkpoint);

/* Of a training that resumes from `from`, with every resume before that. NULL is a fresh start. */
enum fidelity fidelity_after(const struct schedule schedules[UNIT_NONE],
                             const struct checkpoint *from);

/* What is shown as `exact`: true, false or null. It needs no release. */
json_t *fidelity_as_exact(enum fidelity fidelity);
