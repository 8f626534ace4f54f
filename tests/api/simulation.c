/* Launchers that crash and stall. In each round they all make one call at once. */
#include "api/fixture.h"

#include <limits.h>

enum {
    RUNS = 3,
    LAUNCHERS = 15,
    ROUNDS = 150,
};

enum deed {
    IDLE,
    CLAIM,
    WRITE,
    BEAT,
    END,
};

struct launcher {
    const char *run;
    int life; /* a new life is a new holder */
    const char *claim;
    int wakes; /* the round in which a stall ends */
    enum deed deed;
    struct answer *answer;
};

/* By claim: the round in which it was granted, and the last in which it was honoured. */
struct history {
    json_t *granted;
    json_t *honoured;
    int writes;
    int refusals;
};

static void act(struct launcher *launcher, size_t index, int round, uint64_t *seed)
{
    const uint64_t luck = test_random(seed, 100);
    const struct test_service *service = server(test_random(seed, 3));
    launcher->deed = IDLE;
    if (round < launcher->wakes)
        return;
    if (!launcher->claim) {
        launcher->deed = CLAIM;
        launcher->answer =
            ask_later(service, "POST /v1/nodes/%s/claims {'holder': 'l%zu.%d', 'ttl': 0.03}",
                      launcher->run, index, launcher->life);
    } else if (luck < 8) {
        launcher->claim = NULL; /* a crash, after which the job may be requeued under its name */
        launcher->life += (int)(luck % 2);
    } else if (luck < 28) {
        launcher->wakes = round + 2 + (int)test_random(seed, 12);
    } else if (luck < 32) {
        launcher->deed = END;
        launcher->answer =
            ask_later(service, "POST /v1/claims/%s/end {'outcome': 'failed'}", launcher->claim);
    } else if (luck < 50) {
        launcher->deed = BEAT;
        launcher->answer = ask_later(service, "POST /v1/claims/%s/heartbeat", launcher->claim);
    } else {
        launcher->deed = WRITE;
        launcher->answer = ask_later(
            service, "POST /v1/runs/%s/checkpoints {'epoch': %d, 'uri': '%s', 'claim': '%s'}",
            launcher->run, round, fresh_uri(), launcher->claim);
    }
}

static void hear(struct launcher *launcher, int round, struct history *history)
{
    if (launcher->deed == IDLE)
        return;
    struct answer *answer = answer_await(launcher->answer);
    if (launcher->deed == CLAIM) {
        if (!json_is_null(json_at(answer, "/claim"))) {
            launcher->claim = text_at(answer, "/claim/id");
            json_object_set_new(history->granted, launcher->claim, json_integer(round));
        }
    } else if (answer->status == 409) {
        history->refusals++;
        launcher->claim = NULL;
    } else {
        expect_status(answer, launcher->deed == WRITE ? 201 : 200);
        history->writes += launcher->deed == WRITE;
        json_object_set_new(history->honoured, launcher->claim, json_integer(round));
        if (launcher->deed == END)
            launcher->claim = NULL;
    }
}

static json_int_t round_of(const json_t *rounds, const json_t *claim)
{
    return json_integer_value(json_object_get(rounds, json_string_value(claim)));
}

/* Gives the number of checkpoints. */
static size_t check_run(const char *run, const struct history *history)
{
    /* As the launchers saw it: nothing was honoured after a later claim had been granted. */
    const json_t *claims = listed("id", "/v1/claims?node=%s", run);
    json_int_t successor = INT_MAX;
    for (size_t i = json_array_size(claims); i-- > 0;) {
        const json_t *claim = json_array_get(claims, i);
        assert_in_range(round_of(history->honoured, claim), 0, successor);
        assert_in_range(round_of(history->granted, claim), 1, successor);
        successor = round_of(history->granted, claim);
    }

    /* As it is on record: the writers of checkpoints never interleave. */
    const json_t *writers = listed("claim", "/v1/runs/%s/checkpoints", run);
    size_t current = 0;
    for (size_t i = 0; i < json_array_size(writers); i++)
        while (!json_equal(json_array_get(claims, current), json_array_get(writers, i)))
            assert_true(++current < json_array_size(claims));

    assert_in_range(json_array_size(listed("id", "/v1/claims?node=%s&live=true", run)), 0, 1);
    return json_array_size(writers);
}

TEST(a_run_never_has_two_accepted_writers)
{
    struct launcher launchers[LAUNCHERS] = {0};
    for (size_t i = 0; i < LAUNCHERS; i++)
        launchers[i].run = id_in(experiment("'epochs': 1000, 'seed': %zu", i % RUNS), "run");
    struct history history = {.granted = test_json("{}"), .honoured = test_json("{}")};

    uint64_t seed = 4;
    for (int round = 1; round <= ROUNDS; round++) {
        for (size_t i = 0; i < LAUNCHERS; i++)
            act(&launchers[i], i, round, &seed);
        for (size_t i = 0; i < LAUNCHERS; i++)
            hear(&launchers[i], round, &history);
        clock_sleep(0.005);
    }

    size_t checkpoints = 0;
    for (size_t i = 0; i < RUNS; i++)
        checkpoints += check_run(launchers[i].run, &history);
    assert_int_equal(checkpoints, history.writes);
    print_message("%zu claims, %d writes, %d refusals\n", json_object_size(history.granted),
                  history.writes, history.refusals);
    assert_true(history.writes >= 5 && history.refusals >= 5);
}
