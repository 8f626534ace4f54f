/* Random histories of many checkpoints: a verdict from shortlists equals one from all of them. */
#include "api/fixture.h"

enum {
    WORLDS = 16,
    ATTEMPTS = 7,
    QUESTIONS = 30,
    MOST_SAVED = 128,
};

struct world {
    uint64_t seed;
    const char *models[2]; /* the members of two models, which may be made equivalent */
    const char *saved[MOST_SAVED];
    size_t saved_count;
};

#define ONE_OF(world, ...)                                                                         \
    WORDS(__VA_ARGS__)[test_random(&(world)->seed, ARRAY_LEN(((const char *[]){__VA_ARGS__})))]

static int pick(struct world *world, int count)
{
    return (int)test_random(&world->seed, (uint64_t)count);
}

/* An epoch has 10 steps. */
static const char *any_run(struct world *world)
{
    const int epochs = 4 + 4 * pick(world, 5);
    const char *model = world->models[pick(world, 2)];
    return pick(world, 6) ? test_quoted("%s, 'max_steps': %d", model, 10 * epochs)
                          : test_quoted("%s, 'epochs': %d", model, epochs);
}

static const char *any_inputs(struct world *world)
{
    return ONE_OF(world, "'inputs': {'a': '1'}", "'inputs': {'a': '1'}", "'inputs': {'a': '2'}",
                  "'inputs': {'a': '1', 'b': '1'}", "'inputs': {}");
}

static void save_some(struct world *world, const struct answer *launch, const char *inputs)
{
    const char *terms = test_quoted(
        "%s%s", pick(world, 8) ? test_quoted(", %s", inputs) : "",
        ONE_OF(world, "", "", ", 'budget_free': true", ", 'budget_free': true",
               ", 'budget_free': true, 'decay': {'fraction': 0.5}", ", 'budget_free': false",
               ", 'intermediate': true", ", 'layout': 'x'", ", 'resume': 'lossy'"));
    const json_t *from = json_object_get(json_at(launch, "/next/checkpoint"), "step");
    const bool has_epochs = pick(world, 4) > 0;
    int step = (int)json_number_value(from);
    for (int left = 4 + pick(world, 14); left-- && world->saved_count < MOST_SAVED;) {
        step += 5 + 5 * pick(world, 2);
        if (left == 0 && pick(world, 3) == 0) /* It goes back, as to its best weights. */
            step = (int)json_number_value(from) + 1;
        struct answer *made =
            record(launch, "'step': %d%s%s%s", step,
                   has_epochs ? test_quoted(", 'epoch': %d", step / 10) : "", terms,
                   left == 0 && pick(world, 5) == 0 ? ", 'final': true" : "");
        if (made->status != 201) { /* It has come to its budget. */
            expect(made, 400, "{'detail': '~past the run'}");
            return;
        }
        world->saved[world->saved_count++] = text_at(made, "/id");
    }
}

static void attempt(struct world *world, int number)
{
    const char *inputs = any_inputs(world);
    const struct answer *launch = experiment_with(
        test_quoted("'profile': 'decaying', 'claim': {'holder': 'h%d', 'ttl': 3600}, %s", number,
                    inputs),
        "%s", any_run(world));
    if (!json_is_object(json_at(launch, "/next/claim")))
        return;
    save_some(world, launch, inputs);
    if (pick(world, 6))
        expect_status(end_claim(claim_in(launch), "failed"), 200);
}

static void spoil_one(struct world *world)
{
    const char *id = world->saved[pick(world, (int)world->saved_count)];
    if (pick(world, 4) == 0)
        invalidate(id);
    else
        expect_status(ask(api, "PATCH /v1/checkpoints/%s {%s}", id,
                          ONE_OF(world, "'missing': true", "'resumable': false")),
                      200);
}

static void make_history(struct world *world)
{
    const char *schedule = ONE_OF(world, "", ", 'decay': 0.25", ", 'decay': 30", ", 'decay': 0.5",
                                  ", 'lr_scheduler': 'cosine'");
    const char *ids[2];
    for (int i = 0; i < 2; i++) {
        world->models[i] = test_quoted("'log': %d%s", i, schedule);
        ids[i] = id_in(experiment_with("'profile': 'decaying'", "%s", world->models[i]), "model");
    }
    if (pick(world, 2))
        expect_status(ask(api, "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': 'r'}",
                          ids[0], ids[1]),
                      201);
    else
        world->models[1] = world->models[0];

    for (int number = 0; number < ATTEMPTS; number++) {
        attempt(world, number);
        for (int i = pick(world, 3); world->saved_count > 0 && i > 0; i--)
            spoil_one(world);
    }
}

static void read_everything(bool does)
{
    static const char *original;
    if (!original)
        original =
            test_sql(api->database, "SELECT pg_get_functiondef('code.has_many_results'::regproc)");
    test_sql(api->database,
             does ? "CREATE OR REPLACE FUNCTION code.has_many_results(of_subject bytea) "
                    "RETURNS SETOF boolean LANGUAGE sql STABLE AS 'SELECT true WHERE false'"
                  : original);
}

static const json_t *next_for(const char *options, const char *run)
{
    return json_at(experiment_with(options, "%s", run), "/next");
}

TEST(a_verdict_from_shortlists_is_the_verdict_from_all_checkpoints)
{
    json_t *actions = test_json("{}");
    decaying_profile();
    for (uint64_t seed = 1; seed <= WORLDS; seed++) {
        struct world world = {.seed = seed};
        const char *options[QUESTIONS], *runs[QUESTIONS];
        const json_t *narrow[QUESTIONS], *full[QUESTIONS];
        fresh_corpus();
        make_history(&world);
        for (int i = 0; i < QUESTIONS; i++) {
            options[i] = test_quoted("'profile': 'decaying', %s%s", any_inputs(&world),
                                     ONE_OF(&world, "", "", "", ", 'exact': true",
                                            ", 'lossy': true", ", 'layout': 'y'"));
            runs[i] = any_run(&world);
            narrow[i] = next_for(options[i], runs[i]);
        }
        read_everything(true);
        for (int i = 0; i < QUESTIONS; i++)
            full[i] = next_for(options[i], runs[i]);
        read_everything(false);

        for (int i = 0; i < QUESTIONS; i++) {
            if (!tree_equal(narrow[i], full[i]))
                fail_msg("world %d, %s, %s:\n%s\nand from all:\n%s", (int)seed, options[i], runs[i],
                         test_text(narrow[i]), test_text(full[i]));
            json_object_set(actions, json_string_value(json_object_get(full[i], "action")),
                            json_true());
        }
    }
    assert_json(actions,
                test_quoted("{'start': true, 'resume': true, 'done': true, 'wait': true}"));
}

static const char *offer_in(const json_t *next)
{
    return json_string_value(json_object_get(json_object_get(next, "checkpoint"), "id"));
}

TEST(what_a_model_said_last_of_its_budget_counts_wherever_that_checkpoint_lies)
{
    fresh_corpus();
    const char *options = decaying_profile(), *longer = "'code': 'a', 'max_steps': 300";
    const struct answer *own = experiment_with(options, "'code': 'a', 'max_steps': 200");
    const struct answer *other = experiment_with(options, "'code': 'b', 'max_steps': 200");
    expect_status(ask(api, "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': 'r'}",
                      id_in(own, "model"), id_in(other, "model")),
                  201);
    const char *lent = saved(other, "'step': 150, 'budget_free': true");
    for (int step = 50; step < 60; step++)
        saved(own, "'step': %d, 'budget_free': false", step);
    const char *free_one = saved(own, "'step': 45, 'budget_free': true");
    assert_string_equal(offer_in(next_for(options, longer)), lent);

    saved(own, "'step': 5, 'budget_free': false");
    const json_t *narrow = next_for(options, longer);
    read_everything(true);
    const json_t *full = next_for(options, longer);
    read_everything(false);
    assert_string_equal(offer_in(full), free_one);
    assert_true(tree_equal(narrow, full));
}
