/*
 * Random histories of one model, asked about by launchers in random worlds. The weights of each
 * checkpoint are simulated apart from the reuse rule, so a false hit shows as the wrong weights.
 */
#include "support/test.h"

#include "reuse/retention.h"
#include "reuse/verdict.h"

#include <math.h>

enum {
    ROUNDS = 400,
    MOST_CHECKPOINTS = 64,
    FILES = 3,
    WORLDS = 1 << FILES, /* each bit says which of its two contents a file has */
    BUDGETS = 3,
};

static const struct budget budgets[BUDGETS] = {
    {UNIT_EPOCHS, 2}, {UNIT_EPOCHS, 4}, {UNIT_EPOCHS, 6}};
static const char *const names[FILES] = {"a", "b", "c"};

struct history {
    struct scope *scope;
    struct progress progress;
    struct checkpoint checkpoints[MOST_CHECKPOINTS];
    uint64_t weights[MOST_CHECKPOINTS];
    struct input_set sets[FILES][WORLDS];

    /* The program. It reads one more file in each of its first epochs. */
    bool uses_budget;
    bool averages_at_end; /* and so its result is recorded after the loop */
    int decay;            /* in epochs */
};

static uint64_t mix(uint64_t weights, uint64_t value)
{
    return (weights ^ value) * 0x9E3779B97F4A7C15U + 1;
}

static unsigned files_read_by(int epoch)
{
    return epoch <= 1 ? 1 : epoch < FILES ? (unsigned)epoch : FILES;
}

static uint64_t train_epoch(const struct history *history, uint64_t weights, int epoch, int budget,
                            unsigned world)
{
    const bool sees_budget = history->uses_budget || epoch > budget - history->decay;
    return mix(mix(weights, world % (1U << files_read_by(epoch))),
               sees_budget ? (uint64_t)budget : 0);
}

static uint64_t unbroken(const struct history *history, int epochs, int budget, unsigned world)
{
    uint64_t weights = 0;
    for (int epoch = 1; epoch <= epochs; epoch++)
        weights = train_epoch(history, weights, epoch, budget, world);
    return weights;
}

static json_t *digests_in(struct scope *scope, unsigned world, int count)
{
    json_t *digests = scope_json(scope, json_object());
    for (int i = 0; i < count; i++)
        json_object_set_new(digests, names[i], json_string(world >> i & 1 ? "new" : "old"));
    return digests;
}

static struct verdict decide(struct history *history, const struct question *question)
{
    for (size_t count = 0; count < FILES; count++)
        for (size_t world = 0; world < WORLDS; world++)
            inputs_compare(history->scope, &history->sets[count][world], question->inputs);
    return verdict_decide(&history->progress, question);
}

/* Gives only the inputs that it is asked for, which must lead to the same answer as giving all. */
static struct verdict ask_as_launcher(struct history *history, struct question question,
                                      unsigned world)
{
    json_t *all = digests_in(history->scope, world, FILES);
    question.inputs = all;
    const struct verdict informed = decide(history, &question);

    json_t *given = scope_json(history->scope, json_object());
    question.inputs = given;
    for (;;) {
        json_t *checks = scope_json(history->scope, json_object());
        const struct verdict verdict = decide(history, &question);
        verdict_add_checks(&history->progress, &question, &verdict, checks);
        if (json_object_size(checks) == 0) {
            assert_ptr_equal(verdict.checkpoint, informed.checkpoint);
            return verdict;
        }
        json_object_update_existing(checks, all);
        json_object_update(given, checks);
    }
}

static void save(struct history *history, struct checkpoint checkpoint, uint64_t weights)
{
    const size_t index = history->progress.checkpoint_count++;
    history->checkpoints[index] = checkpoint;
    history->weights[index] = weights;
}

/* Follows a verdict until the run ends or the launcher is killed. */
static void train(struct history *history, struct budget budget, unsigned world,
                  const struct checkpoint *from, uint64_t *seed)
{
    const int epochs = (int)budget.amount;
    uint64_t weights = from ? history->weights[from - history->checkpoints] : 0;
    if (from && from->resume == RESUME_LOSSY)
        weights = mix(weights, 99);
    struct checkpoint next = {
        .budget = budget,
        .from = from,
        .declaration = {history->uses_budget ? BUDGET_FREE_NO : BUDGET_FREE_YES, "code",
                        .decay = {UNIT_EPOCHS, history->decay}},
        .resumable = true,
        .intermediate = history->averages_at_end,
    };
    for (int epoch = from ? (int)from->position[UNIT_EPOCHS] : 0;;) {
        const bool is_over = epoch == epochs;
        if (test_random(seed, 6) == 0 || (is_over && !history->averages_at_end))
            return;
        if (!is_over)
            weights = train_epoch(history, weights, ++epoch, epochs, world);
        const unsigned read = files_read_by(epoch);
        next.inputs = &history->sets[read - 1][world % (1U << read)];
        next.position[UNIT_EPOCHS] = epoch;
        next.position[UNIT_STEPS] = NAN;
        next.resume = (enum resume_kind)test_random(seed, RESUME_LOSSY + 1);
        if (is_over) {
            next.declaration.budget_free = BUDGET_FREE_NO;
            next.intermediate = false;
            save(history, next, ~weights);
            return;
        }
        save(history, next, weights);
    }
}

static struct question question_number(uint64_t number)
{
    return (struct question){budgets[number % BUDGETS], .exact = number / BUDGETS == 1,
                             .lossy = number / BUDGETS == 2};
}

/* Gives how many of the launches reused something. */
static size_t live(struct history *history, uint64_t *seed)
{
    size_t hits = 0;
    for (int launch = 0; launch < 9; launch++) {
        const unsigned world = test_random(seed, 2) ? 0 : (unsigned)test_random(seed, WORLDS);
        const struct question question = question_number(test_random(seed, 3UL * BUDGETS));
        const struct verdict verdict = ask_as_launcher(history, question, world);
        const struct checkpoint *offer = verdict.checkpoint;
        if (offer && verdict.fidelity != FIDELITY_LOSSY) {
            const int epochs = (int)question.budget.amount;
            const bool is_done = verdict.action == ACTION_DONE;
            const uint64_t due = unbroken(
                history, is_done ? epochs : (int)offer->position[UNIT_EPOCHS], epochs, world);
            assert_int_equal(history->weights[offer - history->checkpoints],
                             is_done && history->averages_at_end ? ~due : due);
            hits++;
        }
        assert_true(verdict.fidelity != FIDELITY_LOSSY || question.lossy);
        assert_true(verdict.fidelity == FIDELITY_EXACT || !question.exact);
        if (verdict.action != ACTION_DONE)
            train(history, question.budget, world, offer, seed);
    }
    return hits;
}

/* Deletes all that is not needed, which must change nobody's answer. Gives how many went. */
static size_t clean_up(struct history *history)
{
    const struct checkpoint *before[WORLDS][3 * BUDGETS];
    bool is_needed[MOST_CHECKPOINTS];
    size_t deleted = 0;
    for (unsigned world = 0; world < WORLDS; world++)
        for (size_t i = 0; i < ARRAY_LEN(before[0]); i++)
            before[world][i] = ask_as_launcher(history, question_number(i), world).checkpoint;

    retention_mark(&history->progress, (const json_t *[MOST_CHECKPOINTS]){0}, budgets, BUDGETS,
                   is_needed);
    for (size_t i = 0; i < history->progress.checkpoint_count; i++)
        deleted += history->checkpoints[i].missing = !is_needed[i];

    for (unsigned world = 0; world < WORLDS; world++)
        for (size_t i = 0; i < ARRAY_LEN(before[0]); i++)
            assert_ptr_equal(ask_as_launcher(history, question_number(i), world).checkpoint,
                             before[world][i]);
    return deleted;
}

static void no_launcher_gets_other_weights_than_it_would_have_trained(void **state)
{
    (void)state;
    uint64_t seed = 11;
    size_t hits = 0;
    size_t deleted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPE(scope);
        const struct schedule schedule = {.if_budget_free.keep = 1};
        struct history history = {
            &scope, .progress = {{schedule, schedule}, .checkpoints = history.checkpoints}};
        history.uses_budget = test_random(&seed, 4) == 0;
        history.averages_at_end = test_random(&seed, 3) == 0;
        history.decay = (int)test_random(&seed, 2);
        for (int count = 1; count <= FILES; count++)
            for (unsigned world = 0; world < WORLDS; world++)
                history.sets[count - 1][world].digests = digests_in(&scope, world, count);

        hits += live(&history, &seed);
        deleted += clean_up(&history);
    }
    print_message("%zu hits, %zu deleted\n", hits, deleted);
    assert_true(hits > 2UL * ROUNDS && deleted > ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_launcher_gets_other_weights_than_it_would_have_trained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
