#include "reuse/retention.h"

#include "reuse/ladder.h"
#include "reuse/metrics.h"

#include <math.h>
#include <stdlib.h>

/* Copies of the checkpoints that have one set of inputs, and what has been found out about each. */
struct group {
    struct progress progress;
    const json_t **metrics;
    bool *is_needed;
};

static void mark(const struct group *group, const struct checkpoint *offer)
{
    if (offer)
        group->is_needed[offer - group->progress.checkpoints] = true;
}

/* Marks each run's offer, and where a longer run would go on from if it had only that run to use.
 */
static void mark_offers(const struct group *group, struct ladder *ladder, struct question question)
{
    ladder_decide(ladder, &question);
    for (const struct rung *rung = ladder->rungs; rung < ladder->rungs + ladder->count; rung++) {
        mark(group, rung->verdict.checkpoint);
        question.budget = (struct budget){rung->budget.unit, INFINITY};
        mark(group,
             verdict_decide_among(&group->progress, &question, ladder_list(&rung->own)).checkpoint);
    }
}

static void mark_for_layout(const struct group *group, struct ladder *ladder, const char *layout)
{
    const struct question questions[] = {{.layout = layout, .any_inputs = true},
                                         {.layout = layout, .any_inputs = true, .exact = true},
                                         {.layout = layout, .any_inputs = true, .lossy = true}};
    for (size_t i = 0; i < ARRAY_LEN(questions); i++)
        mark_offers(group, ladder, questions[i]);
}

/* Under each layout that a launcher could ask for, and under none. */
static void mark_for_layouts(const struct group *group, struct ladder *ladder)
{
    SCOPE(scope);
    json_t *seen = scope_json(&scope, json_object());
    mark_for_layout(group, ladder, NULL);
    for (size_t i = 0; i < group->progress.checkpoint_count; i++) {
        const char *layout = group->progress.checkpoints[i].layout;
        if (!layout || json_object_get(seen, layout))
            continue;
        json_object_set_nocheck(seen, layout, json_true());
        mark_for_layout(group, ladder, layout);
    }
}

/* Applies one of the functions of reuse/metrics.h to a list, and leaves those that it marks. */
static void narrow(const struct group *group, struct buffer *list,
                   void (*choose)(const json_t *const *metrics, size_t count, bool *is_chosen))
{
    SCOPE(scope);
    ladder_tidy(list);
    const struct checkpoint **items = (const struct checkpoint **)list->data;
    const size_t count = ladder_list(list).count;
    const json_t **metrics = SCOPE_ARRAY(&scope, const json_t *, count);
    bool *is_chosen = SCOPE_ARRAY(&scope, bool, count);
    for (size_t i = 0; i < count; i++)
        metrics[i] = group->metrics[items[i] - group->progress.checkpoints];
    choose(metrics, count, is_chosen);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (is_chosen[i])
            items[kept++] = items[i];
    list->size = kept * sizeof *items;
}

static void mark_best_of(const struct group *group, struct buffer *list)
{
    narrow(group, list, metrics_mark_best);
    const struct candidates best = ladder_list(list);
    for (size_t i = 0; i < best.count; i++)
        mark(group, best.items[i]);
}

/*
 * Marks the best of the run's own checkpoints, and the best of all that the run passes through.
 * `below` stands for those of other runs, as far as the last rung.
 */
static void mark_best(const struct group *group, const struct rung *rung, struct buffer *below)
{
    SCOPE(scope);
    struct buffer usable = {.scope = &scope}, passed = {.scope = &scope};
    if (rung->reached.size > 0) {
        buffer_add_bytes(below, buffer_bytes(&rung->reached));
        narrow(group, below, metrics_mark_telling);
    }
    buffer_add_bytes(&passed, buffer_bytes(below));

    const struct question question = {rung->budget, .any_inputs = true, .lossy = true};
    const struct candidates own = ladder_list(&rung->own);
    for (const struct checkpoint *const *it = own.items; it && it < own.items + own.count; it++) {
        if (!(*it)->missing && !(*it)->invalid)
            buffer_append(&usable, (const void *)it, sizeof *it);
        if (fit_is_on_the_way(fit_of(group->progress.schedules, *it, &question)))
            buffer_append(&passed, (const void *)it, sizeof *it);
    }
    mark_best_of(group, &usable);
    mark_best_of(group, &passed);
}

static void mark_group(const struct group *group, const struct budget *budgets, size_t count)
{
    SCOPE(scope);
    struct ladder ladder = ladder_new(&scope, &group->progress, budgets, count);
    struct buffer below = {.scope = &scope};
    mark_for_layouts(group, &ladder);
    for (const struct rung *rung = ladder.rungs; rung < ladder.rungs + ladder.count; rung++) {
        if (rung > ladder.rungs && rung->budget.unit != rung[-1].budget.unit)
            below.size = 0;
        mark_best(group, rung, &below);
    }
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
        mark_group(&group, budgets, budget_count);
    }
    for (size_t i = 0; i < count; i++)
        is_needed[order[i] - progress->checkpoints] =
            marks[i] || is_always_needed(progress, order[i]);
}
