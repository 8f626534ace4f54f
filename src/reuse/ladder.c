#include "reuse/ladder.h"

#include <math.h>
#include <stdlib.h>

static void add(struct buffer *list, const struct checkpoint *checkpoint)
{
    buffer_append(list, (const void *)&checkpoint, sizeof(const struct checkpoint *));
}

struct candidates ladder_list(const struct buffer *list)
{
    return (struct candidates){(const struct checkpoint *const *)list->data,
                               list->size / sizeof(const struct checkpoint *)};
}

static int compare_ages(const void *left, const void *right)
{
    const struct checkpoint *a = *(const struct checkpoint *const *)left;
    const struct checkpoint *b = *(const struct checkpoint *const *)right;
    return (a > b) - (a < b);
}

void ladder_tidy(struct buffer *list)
{
    const struct checkpoint **items = (const struct checkpoint **)list->data;
    const size_t count = ladder_list(list).count;
    if (count < 2)
        return;
    qsort((void *)items, count, sizeof *items, compare_ages);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (items[i] != items[kept - 1])
            items[kept++] = items[i];
    list->size = kept * sizeof *items;
}

/* A rung begins with its budget, so this compares rungs too. */
static int compare_budgets(const void *left, const void *right)
{
    const struct budget *a = left;
    const struct budget *b = right;
    if (a->unit != b->unit || a->unit == UNIT_NONE)
        return (int)a->unit - (int)b->unit;
    return (a->amount > b->amount) - (a->amount < b->amount);
}

struct rung *ladder_find(const struct ladder *ladder, struct budget budget)
{
    return bsearch(&budget, ladder->rungs, ladder->count, sizeof *ladder->rungs, compare_budgets);
}

/* Another run's checkpoint counts the same for every budget, so only the best of all is tried. */
static void find_declarations(struct ladder *ladder)
{
    const struct progress *progress = ladder->progress;
    const struct budget of_no_run = {UNIT_STEPS, INFINITY};
    const struct checkpoint *of_any = NULL;
    for (size_t i = 0; i < progress->checkpoint_count; i++)
        of_any = checkpoint_more_telling(of_any, &progress->checkpoints[i], of_no_run);

    for (struct rung *rung = ladder->rungs; rung < ladder->rungs + ladder->count; rung++) {
        const struct candidates own = ladder_list(&rung->own);
        const struct checkpoint *found = of_any;
        for (size_t i = 0; i < own.count; i++)
            found = checkpoint_more_telling(found, own.items[i], rung->budget);
        if (found)
            rung->declaration = found->declaration;
    }
}

struct ladder ladder_new(struct scope *scope, const struct progress *progress,
                         const struct budget *budgets, size_t count)
{
    struct budget *sorted = SCOPE_ARRAY(scope, struct budget, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = budgets[i];
    qsort(sorted, count, sizeof *sorted, compare_budgets);

    struct ladder ladder = {progress, .rungs = SCOPE_ARRAY(scope, struct rung, count)};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || !budget_equal(sorted[i], sorted[i - 1]))
            ladder.rungs[ladder.count++] =
                (struct rung){sorted[i], .own.scope = scope, .reached.scope = scope};
    for (size_t i = 0; i < progress->checkpoint_count; i++) {
        struct rung *rung = ladder_find(&ladder, progress->checkpoints[i].budget);
        if (rung)
            add(&rung->own, &progress->checkpoints[i]);
    }
    find_declarations(&ladder);
    return ladder;
}

static enum fit fit_at(const struct ladder *ladder, struct question question,
                       const struct checkpoint *checkpoint, struct budget budget)
{
    question.budget = budget;
    return fit_of(ladder->progress->schedules, checkpoint, &question);
}

/* A binary search. The checkpoint's own rung says nothing of the others, so the next stands in. */
static void place(const struct ladder *ladder, const struct question *question,
                  const struct checkpoint *checkpoint, struct rung *first, const struct rung *end)
{
    const struct budget endless = {first->budget.unit, INFINITY};
    if (!fit_is_on_the_way(fit_at(ladder, *question, checkpoint, endless)))
        return;
    for (const struct rung *last = end; first < last;) {
        struct rung *middle = first + (last - first) / 2;
        const struct rung *tried = middle + budget_equal(middle->budget, checkpoint->budget);
        if (tried == end || fit_is_on_the_way(fit_at(ladder, *question, checkpoint, tried->budget)))
            last = middle;
        else
            first = middle + 1;
    }
    first += first < end && budget_equal(first->budget, checkpoint->budget);
    if (first < end)
        add(&first->reached, checkpoint);
}

/* What the lower rungs have reached, as far as it can still be offered. */
struct carried {
    struct buffer results;  /* early stops, which end every longer run too */
    struct buffer furthest; /* of those to resume from; they have one position */
};

static void carry(struct carried *carried, const struct checkpoint *checkpoint, enum fit fit,
                  enum unit unit)
{
    if (fit == FIT_DONE)
        add(&carried->results, checkpoint);
    if (fit != FIT_RESUME)
        return;
    const struct candidates furthest = ladder_list(&carried->furthest);
    const double have = furthest.count ? furthest.items[0]->position[unit] : -1;
    if (checkpoint->position[unit] > have)
        carried->furthest.size = 0;
    if (checkpoint->position[unit] >= have)
        add(&carried->furthest, checkpoint);
}

/* One without a position in its run's unit is compared by the other, where any may beat it. */
static bool has_unplaced(const struct ladder *ladder, const struct question *question,
                         const struct rung *rung)
{
    const struct candidates own = ladder_list(&rung->own);
    for (size_t i = 0; rung->budget.unit != UNIT_NONE && i < own.count; i++)
        if (isnan(own.items[i]->position[rung->budget.unit]) &&
            fit_at(ladder, *question, own.items[i], rung->budget) == FIT_RESUME)
            return true;
    return false;
}

/* The rungs are those of one unit. */
static void climb(const struct ladder *ladder, struct question question, struct rung *first,
                  const struct rung *end)
{
    SCOPE(scope);
    const struct progress *progress = ladder->progress;
    const struct budget endless = {first->budget.unit, INFINITY};
    for (size_t i = 0; !ladder->is_climbed && i < progress->checkpoint_count; i++)
        place(ladder, &question, &progress->checkpoints[i], first, end);

    struct carried carried = {{.scope = &scope}, {.scope = &scope}};
    struct buffer candidates = {.scope = &scope};
    for (struct rung *rung = first; rung < end; rung++) {
        const struct buffer *parts[] = {&carried.results, &carried.furthest, &rung->reached,
                                        &rung->own};
        candidates.size = 0;
        for (size_t i = 0; i < ARRAY_LEN(parts); i++)
            buffer_add_bytes(&candidates, buffer_bytes(parts[i]));
        if (has_unplaced(ladder, &question, rung))
            for (size_t i = 0; i < progress->checkpoint_count; i++)
                add(&candidates, &progress->checkpoints[i]);
        ladder_tidy(&candidates);
        question.budget = rung->budget;
        rung->verdict = verdict_decide_among(progress, &question, ladder_list(&candidates));

        const struct candidates reached = ladder_list(&rung->reached);
        for (size_t i = 0; i < reached.count; i++)
            carry(&carried, reached.items[i], fit_at(ladder, question, reached.items[i], endless),
                  endless.unit);
    }
}

void ladder_decide(struct ladder *ladder, const struct question *question)
{
    struct rung *const top = ladder->rungs + ladder->count;
    for (struct rung *first = ladder->rungs, *end = first; first < top; first = end) {
        while (end < top && end->budget.unit == first->budget.unit)
            end++;
        climb(ladder, *question, first, end);
    }
    ladder->is_climbed = true;
}
