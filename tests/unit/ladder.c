/*
 * Random histories of one model, of any shape that can be stored. What a ladder finds for all the
 * budgets at once must be what the plain rule finds for each, with no summaries to help it.
 */
#include "support/test.h"

#include "reuse/ladder.h"
#include "reuse/metrics.h"
#include "reuse/retention.h"

#include <math.h>

enum {
    ROUNDS = 3000,
    CHECKPOINTS = 40,
    BUDGETS = 12,
    STEPS_PER_EPOCH = 4,
};

static const char *const layouts[] = {NULL, "one", "two"};

struct history {
    struct progress progress;
    struct checkpoint checkpoints[CHECKPOINTS];
    const json_t *metrics[CHECKPOINTS];
    struct budget budgets[BUDGETS];
    struct peer peers[2];
    struct hold hold;
};

static bool one_in(uint64_t *seed, uint64_t count)
{
    return test_random(seed, count) == 0;
}

static struct budget any_budget(uint64_t *seed)
{
    const double epochs = 1 + (double)test_random(seed, 8);
    if (one_in(seed, 20))
        return (struct budget){UNIT_NONE, 0};
    return one_in(seed, 3) ? (struct budget){UNIT_STEPS, epochs * STEPS_PER_EPOCH}
                           : (struct budget){UNIT_EPOCHS, epochs};
}

static struct limit any_limit(uint64_t *seed)
{
    return (struct limit){.keep = one_in(seed, 4) ? 0.25 * (double)test_random(seed, 4) : 1,
                          .tail = {(enum unit)test_random(seed, 2), one_in(seed, 4)},
                          .shortest = {(enum unit)test_random(seed, 2), 5 * one_in(seed, 6)},
                          .whole_epochs = one_in(seed, 4)};
}

static void draw_schedules(uint64_t *seed, struct schedule schedules[UNIT_NONE])
{
    for (enum unit unit = 0; unit < UNIT_NONE; unit++)
        schedules[unit] = (struct schedule){any_limit(seed), .if_budget_free = any_limit(seed),
                                            .resume = (enum resume_kind)test_random(seed, 3)};
}

static struct checkpoint any_checkpoint(uint64_t *seed, const struct history *history, size_t index)
{
    struct checkpoint it = {
        .budget =
            one_in(seed, 10) ? any_budget(seed) : history->budgets[test_random(seed, BUDGETS)],
        .layout = one_in(seed, 4) ? layouts[test_random(seed, 3)] : NULL,
        .from = index && one_in(seed, 2) ? &history->checkpoints[test_random(seed, index)] : NULL,
        .peer = history->peers[0].asker ? &history->peers[one_in(seed, 3)] : NULL,
        .declaration = {one_in(seed, 15) ? BUDGET_FREE_NO : (enum budget_free)test_random(seed, 2),
                        .decay = {UNIT_EPOCHS, one_in(seed, 8)}},
        .resume = one_in(seed, 3) ? (enum resume_kind)test_random(seed, RESUME_LOSSY + 1) : 0,
        .resumable = !one_in(seed, 6),
        .final = one_in(seed, 12),
        .intermediate = one_in(seed, 6),
        .pending = one_in(seed, 20),
        .withheld = one_in(seed, 40),
        .separate = one_in(seed, 6),
        .missing = one_in(seed, 15),
        .invalid = one_in(seed, 15),
    };
    const double most = it.budget.amount / (it.budget.unit == UNIT_STEPS ? STEPS_PER_EPOCH : 1);
    const double epoch = (double)test_random(seed, (uint64_t)most + 1);
    it.position[UNIT_EPOCHS] = one_in(seed, 8) ? NAN : epoch;
    it.position[UNIT_STEPS] = one_in(seed, 8) ? NAN : epoch * STEPS_PER_EPOCH + one_in(seed, 5);
    it.is_stranded = !it.from && one_in(seed, 30);
    memset(&it.claim, (int)test_random(seed, 3), sizeof it.claim);
    return it;
}

static void draw_history(struct scope *scope, uint64_t *seed, struct history *history)
{
    static const char *const names[] = {"loss", "accuracy", "norm"};
    *history = (struct history){.progress = {.checkpoints = history->checkpoints,
                                             .checkpoint_count = test_random(seed, CHECKPOINTS),
                                             .holds = &history->hold,
                                             .hold_count = one_in(seed, 3)}};
    history->hold = (struct hold){any_budget(seed), .holder = "another"};
    draw_schedules(seed, history->progress.schedules);
    if (one_in(seed, 3)) {
        history->peers[0].asker = history->peers[1].asker = &history->peers[0];
        memcpy(history->peers[0].schedules, history->progress.schedules,
               sizeof history->progress.schedules);
        draw_schedules(seed, history->peers[1].schedules);
    }
    for (size_t i = 0; i < BUDGETS; i++)
        history->budgets[i] = any_budget(seed);
    for (size_t i = 0; i < history->progress.checkpoint_count; i++) {
        history->checkpoints[i] = any_checkpoint(seed, history, i);
        json_t *metrics = one_in(seed, 8) ? NULL : scope_json(scope, json_object());
        for (size_t n = 0; metrics && n < ARRAY_LEN(names); n++)
            if (!one_in(seed, 3))
                json_object_set_new(metrics, names[n],
                                    json_integer(one_in(seed, 4) + one_in(seed, 9)));
        history->metrics[i] = metrics;
    }
}

/* For each layout, the three kinds of resume that a launcher may accept. */
static struct question question_number(size_t number, struct budget budget)
{
    return (struct question){budget, .layout = layouts[number / 3], .any_inputs = true,
                             .exact = number % 3 == 1, .lossy = number % 3 == 2};
}

static ptrdiff_t index_of(const struct progress *progress, const struct checkpoint *checkpoint)
{
    return checkpoint ? checkpoint - progress->checkpoints : -1;
}

static void each_rung_gets_the_verdict_of_a_look_up(void **state)
{
    (void)state;
    uint64_t seed = 5;
    size_t crossings = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPE(scope);
        struct history history;
        draw_history(&scope, &seed, &history);
        struct progress summarized = history.progress;
        fit_summarize(&scope, &summarized);
        struct ladder ladder = ladder_new(&scope, &summarized, history.budgets, BUDGETS);

        for (size_t number = 0; number < 3 * ARRAY_LEN(layouts); number++) {
            struct question question = question_number(number, history.budgets[0]);
            ladder_decide(&ladder, &question);
            for (size_t i = 0; i < BUDGETS; i++) {
                question.budget = history.budgets[i];
                const struct verdict due = verdict_decide(&history.progress, &question);
                const struct rung *rung = ladder_find(&ladder, question.budget);
                assert_int_equal(index_of(&summarized, rung->verdict.checkpoint),
                                 index_of(&history.progress, due.checkpoint));
                assert_int_equal(rung->verdict.action, due.action);
                assert_int_equal(rung->verdict.fidelity, due.fidelity);
                const struct declaration expected =
                    progress_declaration(&history.progress, question.budget);
                assert_int_equal(rung->declaration.budget_free, expected.budget_free);
                assert_true(rung->declaration.decay.amount == expected.decay.amount);
                crossings += due.checkpoint && !budget_equal(due.checkpoint->budget, rung->budget);
            }
        }
    }
    assert_true(crossings > 10UL * ROUNDS);
}

static void mark_offer(const struct progress *progress, struct question question, bool *is_due)
{
    const struct checkpoint *offer = verdict_decide(progress, &question).checkpoint;
    if (offer)
        is_due[offer - progress->checkpoints] = true;
}

static bool has_layout(const struct progress *progress, const char *layout)
{
    for (size_t i = 0; i < progress->checkpoint_count; i++)
        if (progress->checkpoints[i].layout == layout)
            return true;
    return !layout;
}

/* What one budget needs, by passes over all the checkpoints. */
static void mark_plainly(const struct history *history, struct budget budget, bool *is_due)
{
    const struct progress *all = &history->progress;
    const struct question lossy = {budget, .any_inputs = true, .lossy = true};
    struct checkpoint copies[CHECKPOINTS];
    const json_t *own[CHECKPOINTS] = {0}, *passed[CHECKPOINTS] = {0};
    struct progress one_run = *all;
    one_run.checkpoints = copies;
    for (size_t i = 0; i < all->checkpoint_count; i++) {
        copies[i] = all->checkpoints[i];
        copies[i].missing |= !budget_equal(copies[i].budget, budget);
        if (!copies[i].missing && !copies[i].invalid)
            own[i] = history->metrics[i];
        if (fit_is_on_the_way(fit_of(all->schedules, &all->checkpoints[i], &lossy)))
            passed[i] = history->metrics[i];
    }
    metrics_mark_best(own, all->checkpoint_count, is_due);
    metrics_mark_best(passed, all->checkpoint_count, is_due);
    for (size_t number = 0; number < 3 * ARRAY_LEN(layouts); number++) {
        if (!has_layout(all, layouts[number / 3]))
            continue;
        mark_offer(all, question_number(number, budget), is_due);
        mark_offer(&one_run, question_number(number, (struct budget){budget.unit, INFINITY}),
                   is_due);
    }
}

static void a_clean_up_keeps_just_what_each_budget_needs(void **state)
{
    (void)state;
    uint64_t seed = 7;
    size_t unneeded = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPE(scope);
        struct history history;
        bool is_due[CHECKPOINTS], is_needed[CHECKPOINTS];
        draw_history(&scope, &seed, &history);
        retention_mark(&history.progress, history.metrics, history.budgets, 0, is_due);
        for (size_t i = 0; i < BUDGETS; i++)
            mark_plainly(&history, history.budgets[i], is_due);

        fit_summarize(&scope, &history.progress);
        retention_mark(&history.progress, history.metrics, history.budgets, BUDGETS, is_needed);
        for (size_t i = 0; i < history.progress.checkpoint_count; i++) {
            assert_int_equal(is_needed[i], is_due[i]);
            unneeded += !is_needed[i];
        }
    }
    assert_true(unneeded > ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_rung_gets_the_verdict_of_a_look_up),
        cmocka_unit_test(a_clean_up_keeps_just_what_each_budget_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
