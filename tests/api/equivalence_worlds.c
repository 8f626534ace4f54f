/*
 * Random histories of declaring, undoing, launching, recording and invalidating, against a model
 * that works out every equivalence by brute force.
 */
#include "api/equivalences.h"

#include <stdlib.h>

/* A config is a number, whose digits are the values of these fields. A value of 0 is absent. */
enum field {
    CODE,
    OPTION,
    LOG,
    FIELD_COUNT
};

enum {
    VALUES = 3,
    CONFIGS = VALUES * VALUES * VALUES,
    MOST = 256, /* of anything in one history */
    BUDGET = 6,
};

struct declared {
    const char *id;
    int from, to;
    bool frees_log, is_undone;
};

struct stored {
    const char *id;
    int config, epoch;
    const struct stored *from;
    bool is_invalid;
};

struct held {
    const struct answer *launch;
    int config, epoch;
    const struct stored *from;
    bool is_open;
};

struct world {
    unsigned seed;
    const char *models[CONFIGS];
    int class[CONFIGS];
    struct declared declared[MOST];
    struct stored stored[MOST];
    struct held held[MOST];
    int declared_count, stored_count, held_count, holders;
};

static int pick(struct world *world, int count)
{
    return rand_r(&world->seed) / 256 % count;
}

static int value_of(int config, enum field field)
{
    while (field--)
        config /= VALUES;
    return config % VALUES;
}

static const char *request_for(int config)
{
    const char *option = test_quoted(", 'option': %d", value_of(config, OPTION));
    const char *log = test_quoted(", 'log': %d", value_of(config, LOG));
    return test_quoted("%s, 'model': {'epochs': %d, 'code': {'t.py': '%d'}%s%s}", corpus(), BUDGET,
                       value_of(config, CODE), value_of(config, OPTION) ? option : "",
                       value_of(config, LOG) ? log : "");
}

/* Whether the declaration alone lets `a` stand in for `b`. */
static bool joins(const struct declared *it, int a, int b)
{
    const int code = value_of(a, CODE);
    if (it->frees_log && code == value_of(b, CODE) && value_of(a, OPTION) == value_of(b, OPTION) &&
        (code == value_of(it->from, CODE) || code == value_of(it->to, CODE)))
        return true;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        const int from = value_of(it->from, field), to = value_of(it->to, field);
        const bool is_named = field == CODE || (from != to && !(field == LOG && it->frees_log));
        if (is_named ? value_of(a, field) != from || value_of(b, field) != to
                     : value_of(a, field) != value_of(b, field))
            return false;
    }
    return true;
}

static void find_classes(struct world *world)
{
    for (int i = 0; i < CONFIGS; i++)
        world->class[i] = i;
    for (struct declared *it = world->declared; it < world->declared + world->declared_count; it++)
        for (int pair = 0; !it->is_undone && pair < CONFIGS * CONFIGS; pair++) {
            const int old = world->class[pair / CONFIGS], new = world->class[pair % CONFIGS];
            if (!joins(it, pair / CONFIGS, pair % CONFIGS))
                continue;
            for (int i = 0; i < CONFIGS; i++)
                world->class[i] = world->class[i] == old ? new : world->class[i];
        }
}

static bool are_equivalent(const struct world *world, int a, int b)
{
    return world->class[a] == world->class[b];
}

static int count_writers(const struct world *world, int config)
{
    int count = 0;
    for (int i = 0; i < world->held_count; i++)
        count += world->held[i].is_open && are_equivalent(world, world->held[i].config, config);
    return count;
}

static bool has_two_writers(const struct world *world)
{
    for (int config = 0; config < CONFIGS; config++)
        if (count_writers(world, config) > 1)
            return true;
    return false;
}

static struct test_service *any_server(struct world *world)
{
    return server((size_t)pick(world, 3));
}

static const char *model_of(struct world *world, int config)
{
    if (!world->models[config])
        world->models[config] = id_in(
            ask(any_server(world), "POST /v1/experiments {%s}", request_for(config)), "model");
    return world->models[config];
}

static struct answer *begin_declaring(struct world *world, struct declared *it)
{
    const int from = pick(world, CONFIGS);
    *it = (struct declared){.from = from, .to = (from + 1 + pick(world, CONFIGS - 1)) % CONFIGS};
    it->frees_log = pick(world, 5) == 0 && value_of(from, LOG);
    const char *old = model_of(world, it->from), *new = model_of(world, it->to);
    return ask_later(
        any_server(world),
        "POST /v1/equivalences {'from': '%s', 'to': '%s', 'reason': 'r', 'any_value': [%s]}", old,
        new, it->frees_log ? test_quoted("'/model/log'") : "");
}

/* Takes it in if it was made. */
static void finish_declaring(struct world *world, struct declared it, struct answer *answer)
{
    if (answer_await(answer)->status == 201) {
        it.id = text_at(answer, "/id");
        world->declared[world->declared_count++] = it;
    }
    find_classes(world);
}

static void declare(struct world *world)
{
    struct declared it;
    struct answer *answer = answer_await(begin_declaring(world, &it));
    world->declared[world->declared_count++] = it;
    find_classes(world);
    world->declared_count--;
    expect_status(answer, has_two_writers(world) ? 409 : answer->status == 200 ? 200 : 201);
    finish_declaring(world, it, answer);
}

static bool is_lost(const struct world *world, int config, const struct stored *from)
{
    return from && (from->is_invalid || !are_equivalent(world, config, from->config));
}

/* Withdraws what was resumed from a checkpoint that is invalid, or no longer equivalent. */
static void withdraw(struct world *world)
{
    find_classes(world);
    for (struct stored *it = world->stored; it < world->stored + world->stored_count; it++)
        it->is_invalid |= is_lost(world, it->config, it->from);
    for (struct held *it = world->held; it < world->held + world->held_count; it++)
        it->is_open &= !is_lost(world, it->config, it->from);
}

static struct answer *begin_undoing(struct world *world)
{
    struct declared *it = &world->declared[pick(world, world->declared_count)];
    it->is_undone = true;
    return ask_later(any_server(world), "POST /v1/equivalences/%s/undo", it->id);
}

static void invalidate_class(struct world *world)
{
    const int config = pick(world, CONFIGS);
    invalidate(model_of(world, config));
    for (struct stored *it = world->stored; it < world->stored + world->stored_count; it++)
        it->is_invalid |= are_equivalent(world, it->config, config);
    for (struct held *it = world->held; it < world->held + world->held_count; it++)
        it->is_open &= !are_equivalent(world, it->config, config);
    withdraw(world);
}

static const struct stored *offer_in(const struct world *world, const struct answer *launch)
{
    for (int i = 0; !json_is_null(json_at(launch, "/next/checkpoint")); i++) {
        assert_true(i < world->stored_count);
        if (strcmp(world->stored[i].id, text_at(launch, "/next/checkpoint/id")) == 0)
            return &world->stored[i];
    }
    return NULL;
}

static struct answer *begin_launch(struct world *world, int config)
{
    return ask_later(any_server(world),
                     "POST /v1/experiments {%s, 'claim': {'holder': 'h%d', 'ttl': 600}}",
                     request_for(config), world->holders++);
}

static void finish_launch(struct world *world, int config, struct answer *launch)
{
    const struct stored *from = offer_in(world, answer_await(launch));
    if (!json_is_null(json_at(launch, "/next/claim")))
        world->held[world->held_count++] =
            (struct held){launch, config, from ? from->epoch : 0, from, true};
}

/* The verdict must be just the model's: no false hit, and no needless miss either. */
static void launch(struct world *world)
{
    const int config = pick(world, CONFIGS);
    int furthest = 0;
    for (struct stored *it = world->stored; it < world->stored + world->stored_count; it++)
        if (!it->is_invalid && are_equivalent(world, it->config, config) && it->epoch > furthest)
            furthest = it->epoch;
    const char *due = furthest == BUDGET             ? "done"
                      : count_writers(world, config) ? "wait"
                      : furthest                     ? "resume"
                                                     : "start";

    struct answer *answer = answer_await(begin_launch(world, config));
    const struct stored *offer = offer_in(world, answer);
    assert_string_equal(text_at(answer, "/next/action"), due);
    assert_int_equal(offer ? offer->epoch : 0, furthest);
    assert_false(is_lost(world, config, offer));
    finish_launch(world, config, answer);
}

static void train(struct world *world, struct held *it)
{
    if (!it->is_open) {
        expect_status(heartbeat(claim_in(it->launch)), 409);
        return;
    }
    it->epoch += 1 + (it->epoch + 1 < BUDGET && pick(world, 2));
    world->stored[world->stored_count++] = (struct stored){
        saved(it->launch, "'epoch': %d", it->epoch), it->config, it->epoch, it->from, false};
    it->is_open = it->epoch < BUDGET && pick(world, 3) == 0;
    if (!it->is_open)
        expect_status(end_claim(claim_in(it->launch), "failed"), 200);
}

/* Launches race with a declaration or an undoing. Whatever their order was, the outcome must hold.
 */
static void race(struct world *world)
{
    int configs[8];
    struct answer *launches[ARRAY_LEN(configs)];
    struct declared it;
    const bool is_undoing = world->declared_count > 0 && pick(world, 2);
    struct answer *change = is_undoing ? begin_undoing(world) : begin_declaring(world, &it);
    for (size_t i = 0; i < ARRAY_LEN(configs); i++) {
        configs[i] = is_undoing || i % 2 ? pick(world, CONFIGS) : i % 4 ? it.from : it.to;
        launches[i] = begin_launch(world, configs[i]);
        answer_arrives(change, 0.002);
    }
    for (size_t i = 0; i < ARRAY_LEN(configs); i++)
        finish_launch(world, configs[i], launches[i]);
    if (is_undoing)
        expect_status(answer_await(change), 200);
    else
        finish_declaring(world, it, change);
    withdraw(world);
}

static void take_step(struct world *world)
{
    const int roll = pick(world, 100);
    if (roll < 10) {
        declare(world);
    } else if (roll < 17 && world->declared_count > 0) {
        expect_status(answer_await(begin_undoing(world)), 200);
        withdraw(world);
    } else if (roll < 20) {
        invalidate_class(world);
    } else if (roll < 25) {
        race(world);
    } else if (roll < 50 || world->held_count == 0) {
        launch(world);
    } else {
        struct held *it = &world->held[pick(world, world->held_count)];
        for (int tries = 0; !it->is_open && tries < 8; tries++)
            it = &world->held[pick(world, world->held_count)];
        train(world, it);
    }
}

TEST(random_histories_of_equivalences_give_no_false_hit_and_no_second_writer)
{
    const char *asked = getenv("EXPID_HISTORIES");
    const unsigned long histories = asked ? strtoul(asked, NULL, 10) : 6;
    for (unsigned seed = 1; seed <= histories; seed++) {
        struct world *world = SCOPE_NEW(test_scope(), struct world);
        world->seed = seed;
        fresh_corpus();
        find_classes(world);
        for (int step = 0; step < 120; step++) {
            take_step(world);
            if (has_two_writers(world))
                fail_msg("history %u has two writers after step %d", seed, step);
        }
        for (struct stored *it = world->stored; it < world->stored + world->stored_count; it++)
            expect(checkpoint(it->id), 200, "{'invalid': %s}", it->is_invalid ? "true" : "false");
        for (struct held *it = world->held; it < world->held + world->held_count; it++)
            expect_status(heartbeat(claim_in(it->launch)), it->is_open ? 200 : 409);
    }
}
