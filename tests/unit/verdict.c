#include "support/test.h"

#include "reuse/retention.h"
#include "reuse/verdict.h"

#include <math.h>

#define EPOCHS(n) ((struct budget){UNIT_EPOCHS, n})
#define STEPS(n) ((struct budget){UNIT_STEPS, n})
#define NO_BUDGET ((struct budget){UNIT_NONE, 0})
#define AT(run, epoch, step) .budget = (run), .position = {epoch, step}

static struct progress progress_of(double keep, struct budget tail,
                                   const struct checkpoint *checkpoints, size_t count)
{
    const struct schedule schedule = {.by_rules = {.keep = keep, .tail = tail, .reason = ""}};
    return (struct progress){{schedule, schedule}, checkpoints, .checkpoint_count = count};
}

static void a_checkpoint_fits_by_the_rule(void **state)
{
    (void)state;
    const struct {
        double keep;
        struct budget tail;
        struct checkpoint checkpoint;
        struct budget wanted;
        enum fit fit;
    } cases[] = {
        {1, STEPS(0), {AT(EPOCHS(10), 10, NAN), .resumable = true}, EPOCHS(20), FIT_RESUME},
        {1, STEPS(0), {AT(EPOCHS(20), 10, NAN)}, EPOCHS(10), FIT_DONE},
        {1, STEPS(0), {AT(EPOCHS(20), 11, NAN)}, EPOCHS(10), FIT_PAST_BUDGET},
        {1, STEPS(0), {AT(EPOCHS(10), 10, NAN)}, EPOCHS(20), FIT_WEIGHTS_ONLY},
        {0, STEPS(0), {AT(EPOCHS(10), 0, 0), .resumable = true}, EPOCHS(20), FIT_PAST_LIMIT},
        {0, STEPS(0), {AT(EPOCHS(10), 4, NAN), .resumable = true}, EPOCHS(10), FIT_RESUME},
        /* 0.7 * 10 falls just short of 7 in doubles. */
        {1 - 0.3, STEPS(0), {AT(EPOCHS(10), 7, NAN), .resumable = true}, EPOCHS(20), FIT_RESUME},
        {0.7, STEPS(0), {AT(EPOCHS(20), 8, NAN), .resumable = true}, EPOCHS(10), FIT_PAST_LIMIT},
        {1, STEPS(16), {AT(EPOCHS(10), 8, 64), .resumable = true}, EPOCHS(20), FIT_RESUME},
        {1, STEPS(16), {AT(EPOCHS(10), 8.125, 65), .resumable = true}, EPOCHS(20), FIT_PAST_LIMIT},
        {1, STEPS(16), {AT(EPOCHS(10), 1, NAN), .resumable = true}, EPOCHS(20), FIT_NO_RATE},
        {1, STEPS(0), {AT(EPOCHS(10), 10, 80), .resumable = true}, STEPS(100), FIT_RESUME},
        {1, STEPS(0), {AT(EPOCHS(10), NAN, 80), .resumable = true}, STEPS(100), FIT_NO_RATE},
        {1, STEPS(0), {AT(NO_BUDGET, 1, 8), .resumable = true}, EPOCHS(20), FIT_NO_BUDGET},
        {0, STEPS(0), {AT(NO_BUDGET, NAN, NAN), .final = true}, NO_BUDGET, FIT_DONE},
        {1, STEPS(0), {AT(EPOCHS(10), 9, NAN), .final = true}, EPOCHS(20), FIT_DONE},
        {1,
         STEPS(0),
         {AT(EPOCHS(10), 9.5, NAN), .final = true, .resumable = true},
         EPOCHS(20),
         FIT_RESUME},
        {1, STEPS(0), {AT(EPOCHS(10), 12, NAN), .final = true}, EPOCHS(10), FIT_DONE},
        {1, STEPS(0), {AT(EPOCHS(10), 12, NAN), .final = true}, EPOCHS(12), FIT_PAST_LIMIT},
        {0, STEPS(0), {AT(EPOCHS(10), 7, NAN), .final = true}, EPOCHS(20), FIT_PAST_LIMIT},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct progress progress = progress_of(cases[i].keep, cases[i].tail, NULL, 0);
        const struct question question = {.budget = cases[i].wanted};
        const enum fit fit = fit_of(progress.schedules, &cases[i].checkpoint, &question);
        if (fit != cases[i].fit)
            fail_msg("case %zu: %d, not %d", i, fit, cases[i].fit);
    }
}

static void a_launcher_waits_only_for_what_it_can_use(void **state)
{
    (void)state;
    const struct checkpoint saved[] = {{AT(EPOCHS(30), 8, NAN), .resumable = true},
                                       {AT(EPOCHS(30), 16, NAN), .resumable = true}};
    const struct {
        double keep;
        size_t checkpoints;
        struct budget held;
        enum action action;
    } cases[] = {
        {1, 0, EPOCHS(10), ACTION_WAIT}, {0, 0, EPOCHS(10), ACTION_START},
        {0, 0, EPOCHS(12), ACTION_WAIT}, {1, 1, EPOCHS(8), ACTION_RESUME},
        {1, 1, EPOCHS(30), ACTION_WAIT}, {1, 2, EPOCHS(30), ACTION_RESUME},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct progress progress =
            progress_of(cases[i].keep, STEPS(0), saved, cases[i].checkpoints);
        progress.holds = &(struct hold){cases[i].held, .holder = "other", .author = "ci"};
        progress.hold_count = 1;
        assert_int_equal(verdict_decide(&progress, &(struct question){.budget = EPOCHS(12)}).action,
                         cases[i].action);
        assert_int_not_equal(
            verdict_decide(&progress,
                           &(struct question){EPOCHS(12), .holder = "other", .author = "ci"})
                .action,
            ACTION_WAIT);
    }
}

/* Deleting all that is not needed must change no registered run's answer, nor a longer run's. */
static void what_is_not_needed_changes_no_answer(void **state)
{
    (void)state;
    uint64_t seed = 7;
    const struct budget budgets[] = {EPOCHS(5), EPOCHS(10), EPOCHS(20), EPOCHS(50)};
    const size_t registered = 3;
    size_t deleted = 0;

    for (int round = 0; round < 2000; round++) {
        struct checkpoint checkpoints[12];
        for (size_t i = 0; i < ARRAY_LEN(checkpoints); i++) {
            const struct budget run = budgets[test_random(&seed, registered)];
            const double epoch = 1 + (double)test_random(&seed, (uint64_t)run.amount);
            checkpoints[i] = (struct checkpoint){AT(run, epoch, 8 * epoch),
                                                 .resumable = test_random(&seed, 4) > 0,
                                                 .final = test_random(&seed, 20) == 0};
        }
        const struct progress progress =
            progress_of((double)test_random(&seed, 3) / 2, STEPS(8 * (double)test_random(&seed, 2)),
                        checkpoints, ARRAY_LEN(checkpoints));
        const struct checkpoint *offers[ARRAY_LEN(budgets)];
        for (size_t i = 0; i < ARRAY_LEN(budgets); i++)
            offers[i] =
                verdict_decide(&progress, &(struct question){.budget = budgets[i]}).checkpoint;

        bool is_needed[ARRAY_LEN(checkpoints)] = {0};
        retention_mark(&progress, (const json_t * [ARRAY_LEN(checkpoints)]){0}, budgets, registered,
                       is_needed);
        for (size_t i = 0; i < ARRAY_LEN(checkpoints); i++)
            deleted += checkpoints[i].missing = !is_needed[i];
        for (size_t i = 0; i < ARRAY_LEN(budgets); i++)
            assert_ptr_equal(
                verdict_decide(&progress, &(struct question){.budget = budgets[i]}).checkpoint,
                offers[i]);
    }
    assert_true(deleted > 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checkpoint_fits_by_the_rule),
        cmocka_unit_test(a_launcher_waits_only_for_what_it_can_use),
        cmocka_unit_test(what_is_not_needed_changes_no_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
