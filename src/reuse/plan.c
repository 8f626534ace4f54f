#include "reuse/plan.h"

#include <math.h>
#include <stdlib.h>

/* By model, then by budget, and then as they were given. */
static int compare_items(const void *left, const void *right)
{
    const struct plan_item *a = *(struct plan_item *const *)left;
    const struct plan_item *b = *(struct plan_item *const *)right;
    const int order = memcmp(&a->model, &b->model, sizeof a->model);
    if (order || a->budget.unit != b->budget.unit)
        return order ? order : (int)a->budget.unit - (int)b->budget.unit;
    if (a->budget.amount != b->budget.amount)
        return a->budget.amount < b->budget.amount ? -1 : 1;
    return a < b ? -1 : 1;
}

/* Whether a run of `other` would take the item further than it is. If so, lowers `remaining`. */
static bool gains_from(struct plan_item *item, struct budget other)
{
    const struct progress *progress = &item->progress;
    const double limit =
        verdict_limit(progress->schedules, other, item->budget, verdict_rate(progress));
    if (!(verdict_reach(progress, other, item->budget) > item->budget.amount - item->remaining))
        return false;
    if (!isnan(limit))
        item->remaining = item->budget.amount - limit;
    return true;
}

static void plan_item(struct plan_item *item, const struct plan_item *shorter)
{
    item->verdict = verdict_decide(&item->progress, &(struct question){.budget = item->budget});
    const struct hold *hold = item->verdict.hold;
    if (item->duplicate_of || item->verdict.action == ACTION_DONE ||
        (hold && budget_equal(hold->budget, item->budget)))
        return;

    item->remaining =
        isnan(item->verdict.remaining) ? item->budget.amount : item->verdict.remaining;
    if (shorter && gains_from(item, shorter->budget))
        item->follows = shorter;
    if (hold)
        gains_from(item, hold->budget);
}

void plan_sweep(struct plan_item *items, size_t count)
{
    SCOPE(scope);
    struct plan_item **order = SCOPE_ARRAY(&scope, struct plan_item *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = &items[i];
    qsort(order, count, sizeof *order, compare_items);

    const struct plan_item *previous = NULL; /* the last that is no duplicate */
    const struct plan_item *shorter = NULL;  /* the last of those that is still to finish */
    for (size_t i = 0; i < count; i++) {
        struct plan_item *item = order[i];
        if (previous && (!id_equal(&previous->model, &item->model) ||
                         previous->budget.unit != item->budget.unit))
            previous = shorter = NULL;
        if (previous && budget_equal(previous->budget, item->budget))
            item->duplicate_of = previous;

        plan_item(item, shorter);
        if (!item->duplicate_of)
            previous = item;
        if (!item->duplicate_of && item->verdict.action != ACTION_DONE)
            shorter = item;
    }
}

/* Marks what would be offered for the budget, under each layout that a launcher could ask for. */
static void mark_offers(const struct progress *progress, struct budget budget, bool *is_needed)
{
    const char *tried = NULL;
    for (size_t i = 0; i <= progress->checkpoint_count; i++) {
        const char *layout = i ? progress->checkpoints[i - 1].layout : NULL;
        if (i && (!layout || (tried && strcmp(layout, tried) == 0)))
            continue;
        tried = layout;
        const struct checkpoint *offer =
            verdict_decide(progress, &(struct question){budget, .layout = layout}).checkpoint;
        if (offer)
            is_needed[offer - progress->checkpoints] = true;
    }
}

void plan_needed(const struct progress *progress, const struct budget *budgets, size_t count,
                 bool *is_needed)
{
    SCOPE(scope);
    const size_t size = progress->checkpoint_count;
    struct checkpoint *own = SCOPE_ARRAY(&scope, struct checkpoint, size);
    struct progress one_run = *progress;
    one_run.checkpoints = own;

    for (size_t run = 0; run < count; run++) {
        mark_offers(progress, budgets[run], is_needed);
        for (size_t i = 0; i < size; i++) {
            own[i] = progress->checkpoints[i];
            own[i].missing |= !budget_equal(own[i].budget, budgets[run]);
        }
        mark_offers(&one_run, (struct budget){budgets[run].unit, INFINITY}, is_needed);
    }
    for (size_t i = 0; i < size; i++)
        is_needed[i] |= progress->checkpoints[i].final;
}
