#include "reuse/plan.h"

#include "reuse/ladder.h"

#include <math.h>
#include <stdlib.h>

/* By those IDs, then by budget, and then as they were given. */
static int compare_items(const struct plan_item *a, const struct id *of_a,
                         const struct plan_item *b, const struct id *of_b)
{
    const int order = memcmp(of_a, of_b, ID_SIZE);
    if (order || a->question.budget.unit != b->question.budget.unit)
        return order ? order : (int)a->question.budget.unit - (int)b->question.budget.unit;
    if (a->question.budget.amount != b->question.budget.amount)
        return a->question.budget.amount < b->question.budget.amount ? -1 : 1;
    return a < b ? -1 : 1;
}

static int compare_by_model(const void *left, const void *right)
{
    const struct plan_item *a = *(struct plan_item *const *)left;
    const struct plan_item *b = *(struct plan_item *const *)right;
    return compare_items(a, &a->model, b, &b->model);
}

static int compare_by_key(const void *left, const void *right)
{
    const struct plan_item *a = *(struct plan_item *const *)left;
    const struct plan_item *b = *(struct plan_item *const *)right;
    return compare_items(a, &a->key.key, b, &b->key.key);
}

static struct ladder ladder_of(struct scope *scope, struct plan_item *const *items, size_t count)
{
    struct budget *budgets = SCOPE_ARRAY(scope, struct budget, count);
    for (size_t i = 0; i < count; i++)
        budgets[i] = items[i]->question.budget;
    return ladder_new(scope, &items[0]->progress, budgets, count);
}

/* The items are of one model. */
static void predict_declarations(struct plan_item *const *items, size_t count)
{
    SCOPE(scope);
    if (items[0]->declaration.budget_free != BUDGET_FREE_UNSTATED)
        return;
    if (count == 1) {
        items[0]->declaration =
            progress_declaration(&items[0]->progress, items[0]->question.budget);
        return;
    }
    const struct ladder ladder = ladder_of(&scope, items, count);
    for (size_t i = 0; i < count; i++)
        items[i]->declaration = ladder_find(&ladder, items[i]->question.budget)->declaration;
}

/* The first item has been joined, and the others would get the same. */
static void decide(struct scope *scope, struct plan_item *const *items, size_t count)
{
    SCOPE(scratch);
    struct plan_item *first = items[0];
    if (count == 1) {
        first->verdict = verdict_decide(&first->progress, &first->question);
        return;
    }
    fit_summarize(scope, &first->progress);
    struct ladder ladder = ladder_of(&scratch, items, count);
    ladder_decide(&ladder, &first->question);
    for (size_t i = 0; i < count; i++) {
        items[i]->key = first->key;
        items[i]->progress = first->progress;
        items[i]->verdict = ladder_find(&ladder, items[i]->question.budget)->verdict;
    }
}

/* What a model may borrow from its peers depends on what it declares. */
static bool borrows_alike(const struct declaration *a, const struct declaration *b)
{
    return a->budget_free == b->budget_free && a->decay.unit == b->decay.unit &&
           a->decay.amount == b->decay.amount;
}

static void decide_for_model(struct scope *scope, struct plan_item *const *items, size_t count,
                             plan_join *join, void *context)
{
    predict_declarations(items, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        const bool has_peers = join(context, items[end++]);
        while (end < count &&
               (!has_peers || borrows_alike(&items[first]->declaration, &items[end]->declaration)))
            end++;
        decide(scope, items + first, end - first);
    }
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

void plan_sweep(struct scope *scope, struct plan_item *items, size_t count, plan_join *join,
                void *context)
{
    SCOPE(scratch);
    struct plan_item **order = SCOPE_ARRAY(&scratch, struct plan_item *, count);
    for (size_t i = 0; i < count; i++)
        order[i] = &items[i];
    qsort(order, count, sizeof *order, compare_by_model);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && id_equal(&order[end]->model, &order[first]->model))
            end++;
        decide_for_model(scope, order + first, end - first, join, context);
    }
    qsort(order, count, sizeof *order, compare_by_key);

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
