#include "reuse/fit.h"

#include "reuse/location.h"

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
    if (checkpoint->resume)
        return by_kind[checkpoint->resume];
    /* If it is another model's, either of the two frameworks may be the one to lose something. */
    const enum fidelity ours = by_kind[schedules[unit].resume];
    const enum fidelity theirs = by_kind[sharing_schedules(schedules, checkpoint)[unit].resume];
    return ours > theirs ? ours : theirs;
}

enum fidelity fidelity_after(const struct schedule schedules[UNIT_NONE],
                             const struct checkpoint *from)
{
    enum fidelity worst = FIDELITY_EXACT;
    for (; from && !from->summary; from = from->from)
        if (fidelity_of_resume(schedules, from) > worst)
            worst = fidelity_of_resume(schedules, from);
    return from && from->summary->fidelity_after > worst ? from->summary->fidelity_after : worst;
}

json_t *fidelity_as_exact(enum fidelity fidelity)
{
    return fidelity == FIDELITY_UNKNOWN ? json_null() : json_boolean(fidelity == FIDELITY_EXACT);
}

static enum fit fit_to_limit(const struct schedule schedules[UNIT_NONE],
                             const struct declaration *declaration,
                             const struct checkpoint *checkpoint, struct budget wanted)
{
    const double position = checkpoint->position[wanted.unit];
    const double limit = sharing_limit(schedules, declaration, checkpoint->budget, wanted,
                                       checkpoint_rate(checkpoint));
    if (limit == 0)
        return FIT_PAST_LIMIT;
    if (isnan(position) || isnan(limit))
        return FIT_NO_RATE;
    return position <= limit * slack ? FIT_RESUME : FIT_PAST_LIMIT;
}

/* FIT_RESUME if its model's run of the wanted budget passes through it, or else why not. */
static enum fit fit_to_budget(const struct schedule schedules[UNIT_NONE],
                              const struct declaration *declaration,
                              const struct checkpoint *checkpoint, struct budget wanted)
{
    if (budget_equal(checkpoint->budget, wanted))
        return FIT_RESUME;
    if (checkpoint->budget.unit == UNIT_NONE || wanted.unit == UNIT_NONE)
        return FIT_NO_BUDGET;
    if (declaration->budget_free == BUDGET_FREE_NO)
        return FIT_USES_BUDGET;
    if (checkpoint->position[wanted.unit] > wanted.amount)
        return FIT_PAST_BUDGET;
    return fit_to_limit(sharing_schedules(schedules, checkpoint), declaration, checkpoint, wanted);
}

static bool is_same_code(const struct peer *a, const struct peer *b)
{
    return id_equal(&a->key.code, &b->key.code);
}

const struct declaration *fit_asker_declaration(const struct checkpoint *checkpoint)
{
    const struct peer *asker = checkpoint->peer->asker;
    return !asker->has_declared && is_same_code(asker, checkpoint->peer)
               ? sharing_declaration(checkpoint)
               : &asker->declaration;
}

/*
 * An equivalence says that two models give the same result, and not that they use the budget alike.
 * So another model's checkpoint crosses budgets only as far as it could for either of them.
 */
static bool may_borrow(const struct schedule schedules[UNIT_NONE],
                       const struct declaration *declaration, const struct checkpoint *checkpoint,
                       struct budget wanted)
{
    return budget_equal(checkpoint->budget, wanted) ||
           fit_to_limit(schedules, declaration, checkpoint, wanted) == FIT_RESUME;
}

/* A run's result may be tied to its budget though the training was not, as by averaging weights. */
static const struct declaration *declaration_on_resuming(const struct checkpoint *checkpoint)
{
    const enum budget_free says = checkpoint->declaration.budget_free;
    const bool is_silent = says == BUDGET_FREE_UNSTATED
                               ? is_same_code(checkpoint->peer, checkpoint->from->peer)
                               : says == BUDGET_FREE_NO && checkpoint_outcome(checkpoint);
    return is_silent ? sharing_declaration(checkpoint->from) : &checkpoint->declaration;
}

/* Whether the resume from `checkpoint->from`, which had another budget, is allowed. */
static bool may_cross(const struct schedule schedules[UNIT_NONE],
                      const struct checkpoint *checkpoint)
{
    const struct checkpoint *from = checkpoint->from;
    return fit_to_budget(schedules, &from->declaration, from, checkpoint->budget) == FIT_RESUME &&
           fidelity_of_resume(schedules, from) != FIDELITY_LOSSY &&
           (!from->peer || !checkpoint->peer || from->peer == checkpoint->peer ||
            may_borrow(checkpoint->peer->schedules, declaration_on_resuming(checkpoint), from,
                       checkpoint->budget));
}

/* A use of the budget anywhere before a crossing spoils it, and the same walk finds that. */
bool fit_is_spliced(const struct schedule schedules[UNIT_NONE], const struct checkpoint *checkpoint)
{
    bool has_crossed = false;
    for (; checkpoint->from && !checkpoint->summary; checkpoint = checkpoint->from) {
        const bool crosses = !budget_equal(checkpoint->from->budget, checkpoint->budget);
        has_crossed |= crosses;
        if ((crosses && !may_cross(schedules, checkpoint)) ||
            (has_crossed && checkpoint->from->declaration.budget_free == BUDGET_FREE_NO))
            return true;
    }
    const struct summary *rest = checkpoint->summary;
    return rest && (rest->is_spliced || (has_crossed && rest->use_of_budget));
}

bool fit_is_stranded(const struct checkpoint *checkpoint)
{
    while (checkpoint->from && !checkpoint->summary)
        checkpoint = checkpoint->from;
    return checkpoint->summary ? checkpoint->summary->is_stranded : checkpoint->is_stranded;
}

bool fit_is_withheld(const struct checkpoint *checkpoint)
{
    while (checkpoint && !checkpoint->withheld && !checkpoint->summary)
        checkpoint = checkpoint->from;
    return checkpoint && (checkpoint->withheld || checkpoint->summary->is_withheld);
}

/* Oldest first, so that each walk takes one step. */
struct checkpoint *fit_summarize(struct scope *scope, struct progress *progress)
{
    const size_t count = progress->checkpoint_count;
    struct checkpoint *copies = SCOPE_ARRAY(scope, struct checkpoint, count);
    struct summary *summaries = SCOPE_ARRAY(scope, struct summary, count);
    for (size_t i = 0; i < count; i++) {
        struct checkpoint *it = &copies[i];
        *it = progress->checkpoints[i];
        if (it->from)
            it->from = &copies[it->from - progress->checkpoints];
        const struct declaration *declaration = sharing_declaration(it);
        summaries[i] = (struct summary){
            .use_of_budget = declaration->budget_free == BUDGET_FREE_NO ? declaration : NULL,
            .fidelity_after = fidelity_after(progress->schedules, it),
            .is_withheld = fit_is_withheld(it),
            .is_stranded = fit_is_stranded(it),
            .is_spliced = fit_is_spliced(progress->schedules, it),
        };
        it->summary = &summaries[i];
    }
    double *rate = SCOPE_NEW(scope, double);
    *rate = progress_rate(progress);
    progress->rate = rate;
    progress->checkpoints = copies;
    return copies;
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

static bool is_unseen(const struct checkpoint *checkpoint, const json_t *unseen)
{
    if (!location_lies_in_any(checkpoint->uri, unseen))
        return false;
    SCOPE(scope);
    json_t *copies = scope_json(&scope, json_loads(checkpoint->copies, 0, NULL)), *copy;
    size_t index;
    json_array_foreach (copies, index, copy)
        if (!location_lies_in_any(json_string_value(copy), unseen))
            return false;
    return true;
}

static enum fit fit_apart_from_inputs(const struct schedule schedules[UNIT_NONE],
                                      const struct checkpoint *checkpoint,
                                      const struct question *question)
{
    if (checkpoint->invalid)
        return FIT_INVALID;
    if (checkpoint->missing)
        return FIT_MISSING;
    if (question->unseen && is_unseen(checkpoint, question->unseen))
        return FIT_UNSEEN;
    if (fit_is_withheld(checkpoint))
        return FIT_WITHHELD;
    if (fit_is_stranded(checkpoint))
        return FIT_STRANDED;
    if (fit_is_spliced(schedules, checkpoint))
        return FIT_SPLICED;
    const enum fit fit =
        fit_to_budget(schedules, sharing_declaration(checkpoint), checkpoint, question->budget);
    if (fit != FIT_RESUME)
        return fit;
    if (peer_is_other(checkpoint->peer) && !question->is_recording &&
        !may_borrow(schedules, fit_asker_declaration(checkpoint), checkpoint, question->budget))
        return FIT_NOT_BORROWED;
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

double fit_last_position(const struct schedule schedules[UNIT_NONE],
                         const struct checkpoint *checkpoint, const struct question *question)
{
    const enum fit fit = fit_apart_from_inputs(schedules, checkpoint, question);
    if (question->unseen && fit >= FIT_UNSEEN) /* Any of its series may lie elsewhere. */
        return INFINITY;
    if (fit != FIT_PAST_LIMIT && fit != FIT_NOT_BORROWED)
        return 0;

    /* Each checkpoint has a rate of its own, so a limit that needs one differs between them. */
    const double own =
        sharing_limit(sharing_schedules(schedules, checkpoint), sharing_declaration(checkpoint),
                      checkpoint->budget, question->budget, NAN);
    const double borrowed = peer_is_other(checkpoint->peer) && !question->is_recording
                                ? sharing_limit(schedules, fit_asker_declaration(checkpoint),
                                                checkpoint->budget, question->budget, NAN)
                                : own;
    if (own == 0 || borrowed == 0)
        return 0;
    return isnan(own) || isnan(borrowed) ? INFINITY : fmin(own, borrowed) * slack;
}
