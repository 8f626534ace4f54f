/*
 * The verdicts on many budgets of one model, without a pass over all its checkpoints for each.
 *
 * This rests on one property of the reuse rule: if a run of another budget passes through a
 * checkpoint, so does every longer one. Each checkpoint thus has a first rung, and going up the
 * rungs only ever adds to those that may be offered. A rule that broke this would make sweeps and
 * clean-ups disagree with look-ups, which tests/unit/ladder.c compares.
 */
#pragma once

#include "reuse/verdict.h"

/* The two lists are of `const struct checkpoint *`, oldest first. */
struct rung {
    struct budget budget;
    struct buffer own;              /* the checkpoints of this budget's runs */
    struct buffer reached;          /* the others that it passes through, and no lower rung does */
    struct declaration declaration; /* as progress_declaration gives it */
    struct verdict verdict;         /* as ladder_decide left it; `skipped` is empty */
};

struct ladder {
    const struct progress *progress;
    struct rung *rungs; /* by unit, and then by amount */
    size_t count;
    bool is_climbed; /* whether `reached` has been filled */
};

/* A budget may be given twice. Long chains of resumes call for a progress from fit_summarize. */
struct ladder ladder_new(struct scope *scope, const struct progress *progress,
                         const struct budget *budgets, size_t count);

/* NULL if the budget was not given. */
struct rung *ladder_find(const struct ladder *ladder, struct budget budget);

/*
 * Gives each rung the verdict on the question with that rung's budget, and fills `reached`. The
 * questions to one ladder must agree in `unseen` and `is_recording`.
 */
void ladder_decide(struct ladder *ladder, const struct question *question);

/* A list of a rung as an array. */
struct candidates ladder_list(const struct buffer *list);

/* Puts a list that has been added to in order again, and drops what it has twice. */
void ladder_tidy(struct buffer *list);
