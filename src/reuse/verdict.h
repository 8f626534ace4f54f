/* From what is known of a model or a stage, to what a launcher should do next. */
#pragma once

#include "reuse/fit.h"

enum action {
    ACTION_START,
    ACTION_RESUME,
    ACTION_DONE,
    ACTION_WAIT,
};

enum {
    VERDICT_MAX_SKIPPED = 3
};

struct verdict {
    enum action action;
    const struct checkpoint *checkpoint; /* the best that serves, or NULL */
    const struct hold *hold;             /* what to wait for */
    double remaining;                    /* in the budget's unit; NaN if that cannot be known */
    enum fidelity fidelity;              /* of the result, if the verdict is followed */
    const char *in_doubt; /* an input that a consumer cannot tell, and on which outputs differ */
    const struct checkpoint *skipped[VERDICT_MAX_SKIPPED]; /* best first, and then NULL */
};

/* Sets the members of a question that follow from its being about a stage. */
void verdict_ask_of_stage(const struct progress *progress, struct question *question);

struct verdict verdict_decide(const struct progress *progress, const struct question *question);

/* Some of a model's checkpoints, oldest first. */
struct candidates {
    const struct checkpoint *const *items;
    size_t count;
};

/* The same verdict, without `skipped`, for a caller who knows that no other can be the offer. */
struct verdict verdict_decide_among(const struct progress *progress,
                                    const struct question *question, struct candidates candidates);

/*
 * Adds to the keys of `names` the inputs that the question lacks and that could change the verdict.
 * Once there are none, the verdict is the one that a question with every input would get.
 */
void verdict_add_checks(const struct progress *progress, const struct question *question,
                        const struct verdict *verdict, json_t *names);

/* Whether a verdict that has seen all the final checkpoints of the run itself needs no others. */
bool verdict_is_delivered(const struct progress *progress, const struct question *question,
                          const struct verdict *verdict);

/*
 * For a verdict that has not seen the earlier checkpoints of the same series as this one: up to
 * which position those could change it. That is 0 if none could, and infinity if any could.
 */
double verdict_look_back(const struct progress *progress, const struct question *question,
                         const struct verdict *verdict, const struct checkpoint *checkpoint);

/* How far a run of the budget `other`, with that declaration, may be hoped to take the asker. */
double verdict_gain(const struct progress *progress, const struct declaration *declaration,
                    struct budget other, const struct question *question);
