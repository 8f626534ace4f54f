#include "reuse/plan.h"

#include <math.h>
#include <stdlib.h>

/* By reuse key, then by budget, and then as they were given. */
static int compare_items(const void *left, const void *right)
{
    const struct plan_item *a = *(struct plan_item *const *)left;
    const struct plan_item *b = *(struct plan_item *const *)right;
    const int order = memcmp(&a->key.key, &b->key.key, ID_SIZE);
    if (order || a->question.budget.unit != b->question.budget.unit)
        return order ? order : (int)a->question.budget.unit - (int)b->question.budget.unit;
    if (a->question.budget.amount != b->question.budget.amount)
        return a->question.budget.amount < b->question.budget.amount ? -1 : 1;
    return a < b ? -1 : 1;
}

/* Whether a run of `other` would take the item further than it is. If so, lowers `remaining`. */
static bool gains_from(struct plan_item *item, const struct declaration *declaration,
                       struct budget other)
{
    const struct progress *progress = &item->progress;
    const double limit = sharing_limit(progress->schedules, declaration, other,
                                       item->question.budget, progress_rate(progress));
    if (!(verdict_gain(progress, declaration, other, &item->question) >
          item->question.budget.amount - item->remaining))
        return false;
    if (!isnan(limit))
        item->remaining = item->question.budget.amount - limit;
    return true;
}

static void plan_item(struct plan_item *item, const struct plan_item *shorter)
{
    item->verdict = verdict_decide(&item->progress, &item->question);
    const struct hold *hold = item->verdict.hold;
    if (item->duplicate_of || item->verdict.action == ACTION_DONE ||
        (hold && budget_equal(hold->budget, item->question.budget)))
        return;

    item->remaining =
        isnan(item->verdict.remaining) ? item->question.budget.amount : item->verdict.remaining;
    if (shorter && gains_from(item, &shorter->declaration, shorter->question.budget))
        item->follows = shorter;
    if (hold)
        gains_from(item, &hold->declaration, hold->budget);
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
        if (previous && (!id_equal(&previous->key.key, &item->key.key) ||
                         previous->question.budget.unit != item->question.budget.unit))
            previous = shorter = NULL;
        if (previous && budget_equal(previous->question.budget, item->question.budget))
            item->duplicate_of = previous;

        plan_item(item, shorter);
        if (!item->duplicate_of)
            previous = item;
        if (!item->duplicate_of && item->verdict.action != ACTION_DONE)
            shorter = item;
    }
}
