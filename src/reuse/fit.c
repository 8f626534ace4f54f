#include "reuse/fit.h"

#include <math.h>

/* Allows for rounding in keep * budget, and is far less than a step. */
static const double slack = 1 + 1e-12;

enum fidelity fidelity_of_resume(const struct schedule schedules[UNIT_NONE],
                                 const struct checkpoint *checkpoint)
{
    static const enum fidelity by_kind[] = {[RESUME_UNKNOWN] = FIDELITY_UNKNOWN,
                                            [RESUME_EXACT] = FIDELITY_EXACT,
                                            [RESUME_RANDOM] = FIDELITY_RANDOM,
                                            [RESUME_LOSSY] = FIDELITY_LOSSY};
    const enum unit unit = checkpoint->budget.unit == UNIT_STEPS ? UNIT_STEPS : UNIT_EPOCHS;
    return by_kind[checkpoint->resume ? checkpoint->resume : schedules[unit].resume];
}

enum fidelity fidelity_after(const struct schedule schedules[UNIT_NONE],
                             const struct checkpoint *from)
{
    enum fidelity worst = FIDELITY_EXACT;
    for (; from; from = from->from)
        if (fidelity_of_resume(schedules, from) > worst)
            worst = fidelity_of_resume(schedules, from);
    return worst;
}

json_t *fidelity_as_exact(enum fidelity fidelity)
{
    return fidelity == FIDELITY_UNKNOWN ? json_null() : json_boolean(fidelity == FIDELITY_EXACT);
}

/* FIT_RESUME if a run of the wanted budget passes through the checkpoint, or else why not. */
static enum fit fit_to_budget(const struct schedule schedules[UNIT_NONE],
                              const struct checkpoint *checkpoint, struct budget wanted)
{
    if (budget_equal(checkpoint->budget, wanted))
        return FIT_RESUME;
    if (checkpoint->budget.unit == UNIT_NONE || wanted.unit == UNIT_NONE)
        return FIT_NO_BUDGET;

    const struct declaration *declaration = sharing_declaration(checkpoint);
    const double position = checkpoint->position[wanted.unit];
    if (declaration->budget_free == BUDGET_FREE_NO)
        return FIT_USES_BUDGET;
    if (position > wanted.amount)
        return FIT_PAST_BUDGET;

    const double limit = sharing_limit(schedules, declaration, checkpoint->budget, wanted,
                                       checkpoint_rate(checkpoint));
    if (limit == 0)
        return FIT_PAST_LIMIT;
    if (isnan(position) || isnan(limit))
        return FIT_NO_RATE;
    return position <= limit * slack ? FIT_RESUME : FIT_PAST_LIMIT;
}

bool fit_is_spliced(const struct schedule schedules[UNIT_NONE], const struct checkpoint *checkpoint)
{
    for (; checkpoint->from; checkpoint = checkpoint->from) {
        const struct checkpoint *from = checkpoint->from;
        if (!budget_equal(from->budget, checkpoint->budget) &&
            (fit_to_budget(schedules, from, checkpoint->budget) != FIT_RESUME ||
             fidelity_of_resume(schedules, from) == FIDELITY_LOSSY))
            return true;
    }
    return false;
}

bool fit_is_withheld(const struct checkpoint *checkpoint)
{
    while (checkpoint && !checkpoint->withheld)
        checkpoint = checkpoint->from;
    return checkpoint != NULL;
}

static bool accepts(const struct question *question, enum fidelity fidelity)
{
    if (question->exact)
        return fidelity == FIDELITY_EXACT;
    return fidelity != FIDELITY_LOSSY || question->lossy;
}

static enum fit fit_to_resume(const struct schedule schedules[UNIT_NONE],
                              const struct checkpoint *checkpoint, const struct question *question)
{
    if (!checkpoint->resumable)
        return FIT_WEIGHTS_ONLY;
    if (question->layout && checkpoint->layout && strcmp(question->layout, checkpoint->layout) != 0)
        return FIT_OTHER_LAYOUT;
    /* Only an intermediate one gets here. A resume would train on where the run chose to stop. */
    if (checkpoint_is_early_stop(checkpoint))
        return FIT_PAST_STOP;

    const enum fidelity fidelity = fidelity_of_resume(schedules, checkpoint);
    if (!accepts(question, fidelity) ||
        (fidelity == FIDELITY_LOSSY && !budget_equal(checkpoint->budget, question->budget)))
        return FIT_RESUMES_INEXACTLY;
    return FIT_RESUME;
}

static enum fit fit_apart_from_inputs(const struct schedule schedules[UNIT_NONE],
                                      const struct checkpoint *checkpoint,
                                      const struct question *question)
{
    if (checkpoint->invalid)
        return FIT_INVALID;
    if (checkpoint->missing)
        return FIT_MISSING;
    if (fit_is_withheld(checkpoint))
        return FIT_WITHHELD;
    if (fit_is_spliced(schedules, checkpoint))
        return FIT_SPLICED;
    const enum fit fit = fit_to_budget(schedules, checkpoint, question->budget);
    if (fit != FIT_RESUME)
        return fit;
    if (!accepts(question, fidelity_after(schedules, checkpoint->from)))
        return FIT_MADE_INEXACTLY;
    return checkpoint_completes(checkpoint, question->budget)
               ? FIT_DONE
               : fit_to_resume(schedules, checkpoint, question);
}

bool fit_has_other_inputs(const struct checkpoint *checkpoint, const struct question *question)
{
    const struct input_set *set = question->any_inputs ? NULL : checkpoint->inputs;
    return set && (set->differing || (set->untold && !question->is_consumer));
}

enum fit fit_of(const struct schedule schedules[UNIT_NONE], const struct checkpoint *checkpoint,
                const struct question *question)
{
    const enum fit fit = fit_apart_from_inputs(schedules, checkpoint, question);
    const struct input_set *set = question->any_inputs ? NULL : checkpoint->inputs;
    if (fit > FIT_RESUME)
        return fit;
    if (checkpoint->pending || (set && !set->digests))
        return FIT_PENDING;
    if (!set && question->needs_inputs)
        return FIT_NO_INPUTS;
    if (fit_has_other_inputs(checkpoint, question))
        return set->differing ? FIT_INPUT_DIFFERS : FIT_INPUT_UNTOLD;
    return set && set->unasked ? FIT_INPUT_UNASKED : fit;
}
