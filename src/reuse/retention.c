#include "reuse/retention.h"

#include "reuse/metrics.h"
#include "reuse/verdict.h"

#include <math.h>
#include <stdlib.h>

/* Copies of the checkpoints that have one set of inputs, and what has been found out about each. */
struct group {
    struct progress progress;
    const json_t **metrics;
    bool *is_needed;
};

/* Marks what would be offered for the question, under each layout that a launcher could ask for. */
static void mark_for_layouts(const struct progress *progress, struct question question,
                             bool *is_needed)
{
    for (size_t i = 0; i <= progress->checkpoint_count; i++) {
        const char *layout = i ? progress->checkpoints[i - 1].layout : NULL;
        if (i && (!layout || (question.layout && strcmp(layout, question.layout) == 0)))
            continue;
        question.layout = layout;
        const struct checkpoint *offer = verdict_decide(progress, &question).checkpoint;
        if (offer)
            is_needed[offer - progress->checkpoints] = true;
    }
}

static void mark_offers(const struct progress *progress, struct budget budget, bool *is_needed)
{
    const struct question plain = {budget, .any_inputs = true};
    const struct question exact = {budget, .any_inputs = true, .exact = true};
    const struct question lossy = {budget, .any_inputs = true, .lossy = true};
    mark_for_layouts(progress, plain, is_needed);
    mark_for_layouts(progress, exact, is_needed);
    mark_for_layouts(progress, lossy, is_needed);
}

/* Marks the checkpoints from which a longer run would go on, if it had only this run to use. */
static void mark_extensions(const struct group *group, struct budget run)
{
    SCOPE(scope);
    struct progress one_run = group->progress;
    struct checkpoint *own = SCOPE_ARRAY(&scope, struct checkpoint, one_run.checkpoint_count);
    for (size_t i = 0; i < one_run.checkpoint_count; i++) {
        own[i] = group->progress.checkpoints[i];
        own[i].missing |= !budget_equal(own[i].budget, run);
    }
    one_run.checkpoints = own;
    mark_offers(&one_run, (struct budget){run.unit, INFINITY}, group->is_needed);
}

/* Marks the best of the run's own checkpoints, and the best of all that the run passes through. */
static void mark_best(const struct group *group, struct budget run)
{
    SCOPE(scope);
    const struct progress *progress = &group->progress;
    const struct question question = {run, .any_inputs = true, .lossy = true};
    const size_t count = progress->checkpoint_count;
    const json_t **own = SCOPE_ARRAY(&scope, const json_t *, count);
    const json_t **passed = SCOPE_ARRAY(&scope, const json_t *, count);

    for (size_t i = 0; i < count; i++) {
        const struct checkpoint *checkpoint = &progress->checkpoints[i];
        const enum fit fit = fit_of(progress->schedules, checkpoint, &question);
        if (budget_equal(checkpoint->budget, run) && !checkpoint->missing && !checkpoint->invalid)
            own[i] = group->metrics[i];
        if (fit <= FIT_RESUME || fit >= FIT_WEIGHTS_ONLY)
            passed[i] = group->metrics[i];
    }
    metrics_mark_best(own, count, group->is_needed);
    metrics_mark_best(passed, count, group->is_needed);
}

/* A pending, withheld or stranded checkpoint may yet become an answer, and a correction may bring
 * back a spliced one. */
static bool is_always_needed(const struct progress *progress, const struct checkpoint *checkpoint)
{
    return checkpoint->final || checkpoint->best || checkpoint->pending ||
           fit_is_withheld(checkpoint) || fit_is_stranded(checkpoint) ||
           (checkpoint_outcome(checkpoint) && fit_is_spliced(progress->schedules, checkpoint));
}

/* By their set of inputs, and then oldest first. */
static int compare_by_inputs(const void *left, const void *right)
{
    const struct checkpoint *a = *(const struct checkpoint *const *)left;
    const struct checkpoint *b = *(const struct checkpoint *const *)right;
    if (a->inputs != b->inputs)
        return (uintptr_t)a->inputs < (uintptr_t)b->inputs ? -1 : 1;
    return a < b ? -1 : 1;
}

/*
 * Each set of inputs is judged by itself. A launcher may match several sets, but its answer is then
 * also the answer within the one set that it comes from.
 */
void retention_mark(const struct progress *progress, const json_t *const *metrics,
                    const struct budget *budgets, size_t budget_count, bool *is_needed)
{
    SCOPE(scope);
    const size_t count = progress->checkpoint_count;
    const struct checkpoint **order = SCOPE_ARRAY(&scope, const struct checkpoint *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = &progress->checkpoints[i];
    qsort(order, count, sizeof *order, compare_by_inputs);

    struct checkpoint *copies = SCOPE_ARRAY(&scope, struct checkpoint, count);
    const json_t **their_metrics = SCOPE_ARRAY(&scope, const json_t *, count);
    bool *marks = SCOPE_ARRAY(&scope, bool, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && order[end]->inputs == order[first]->inputs; end++) {
            copies[end] = *order[end];
            their_metrics[end] = metrics[order[end] - progress->checkpoints];
        }
        struct group group = {*progress, their_metrics + first, marks + first};
        group.progress.checkpoints = copies + first;
        group.progress.checkpoint_count = end - first;
        group.progress.hold_count = 0;
        for (size_t run = 0; run < budget_count; run++) {
            mark_offers(&group.progress, budgets[run], group.is_needed);
            mark_extensions(&group, budgets[run]);
            mark_best(&group, budgets[run]);
        }
    }
    for (size_t i = 0; i < count; i++)
        is_needed[order[i] - progress->checkpoints] =
            marks[i] || is_always_needed(progress, order[i]);
}
