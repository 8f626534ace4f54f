/* One writer on a run. */
#include "api/fixture.h"

#include <stdlib.h>

static struct answer *claim_briefly(const char *holder)
{
    return experiment_with(test_quoted("'claim': {'holder': '%s', 'ttl': 0.05}", holder),
                           "'epochs': 10");
}

static void await_expiry(const char *claim)
{
    for (int tries = 0; json_is_true(json_at(ask(api, "GET /v1/claims/%s", claim), "/live"));) {
        assert_true(++tries < 600);
        clock_sleep(0.05);
    }
}

TEST(of_fifty_claimers_over_several_servers_one_wins)
{
    for (int round = 0; round < 4; round++) {
        const char *model = test_quoted("'epochs': 10, 'seed': %d", round);
        if (round % 2)
            experiment("%s", model);
        struct answer *answers[50], *winner = NULL;
        for (size_t i = 0; i < ARRAY_LEN(answers); i++)
            answers[i] = ask_later(
                server(i), "POST /v1/experiments {%s, 'model': {%s}, 'claim': {'holder': 'h%zu'}}",
                corpus(), model, i);
        for (size_t i = 0; i < ARRAY_LEN(answers); i++)
            if (strcmp(text_at(answer_await(answers[i]), "/next/action"), "start") == 0) {
                assert_null(winner);
                winner = answers[i];
            }
        assert_non_null(winner);
        for (size_t i = 0; i < ARRAY_LEN(answers); i++)
            if (answers[i] != winner)
                expect(answers[i], answers[i]->status == 201 ? 201 : 200,
                       "{'next': {'action': 'wait', 'claim': null, 'held': {'node': '%s', "
                       "'holder': '%s', 'expires': '%s'}}}",
                       id_in(winner, "run"), text_at(winner, "/next/claim/holder"),
                       text_at(winner, "/next/claim/expires"));
        assert_set(listed("id", "/v1/claims?node=%s", id_in(winner, "run")), claim_in(winner));
    }
}

TEST(an_attempt_has_a_provenance_without_secrets)
{
    const char *claim = claim_in(claimed("a", "'epochs': 10"));
    expect(ask(api,
               "POST /v1/claims/%s/provenance {'launch': {'command': ['--api-key', 'hunter2'], "
               "'root': '/a', 'directory': '/a'}, 'trackers': [{'id': 'w1'}]}",
               claim),
           200, "{'stores_patches': false}");
    expect(ask(api, "GET /v1/claims/%s/provenance", claim), 200,
           "{'launch': {'command': ['--api-key', '***']}, 'trackers': [{'id': 'w1'}]}");
    expect_status(ask(api, "POST /v1/claims/%s/provenance {'patch': 'text'}", claim), 400);
}

TEST(a_held_run_takes_writes_only_from_its_holder)
{
    struct answer *held = claimed("a", "'epochs': 10"),
                  *other = claimed("a", "'epochs': 10, 'lr': 1");
    const char *best = saved(held, "'epoch': 1");
    expect(expect_offer(resume(held, "epochs=10"), "wait", best), 200, "{'held': {'holder': 'a'}}");
    expect_status(record(held, "'epoch': 2, 'claim': null"), 409);
    expect_status(record(held, "'epoch': 2, 'claim': '%s'", claim_in(other)), 409);

    expect_status(
        ask(api, "PATCH /v1/checkpoints/%s {'bytes': 1, 'claim': '%s'}", best, claim_in(held)),
        200);
    assert_set(listed("id", "/v1/runs/%s/checkpoints", id_in(held, "run")), best);
}

TEST(only_the_holder_moves_a_checkpoint_of_a_held_run)
{
    const char *id = saved(claimed("a", "'epochs': 10"), "'epoch': 1");
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'uri': '/elsewhere'}", id), 409);
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'pinned': true, 'missing': true}", id), 200);
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': false}", id), 409);
}

TEST(an_expired_claim_lives_on_until_it_is_taken_over)
{
    struct answer *first = claim_briefly("a");
    const char *claim = claim_in(first);
    await_expiry(claim);
    expect_start(resume(first, "epochs=10"));
    expect(heartbeat(claim), 200, "{'id': '%s', 'ttl': 0.05, 'outcome': null}", claim);
    await_expiry(claim);
    const char *uri = fresh_uri(), *kept = saved(first, "'epoch': 3, 'uri': '%s'", uri);

    expect(claimed("b", "'epochs': 10"), 200,
           "{'next': {'action': 'resume', 'claim': {'from': '%s'}}}", kept);
    expect_status(heartbeat(claim), 409);
    expect_status(end_claim(claim, "finished"), 409);
    expect_status(record(first, "'epoch': 4, 'uri': '%s'", uri), 409);
    expect_status(
        ask(api, "PATCH /v1/checkpoints/%s {'missing': true, 'claim': '%s'}", kept, claim), 409);
    assert_json(listed("missing", "/v1/runs/%s/checkpoints", id_in(first, "run")), "[false]");
    expect(ask(api, "GET /v1/claims?node=%s", id_in(first, "run")), 200,
           "{'items': [{'holder': 'a', 'live': false, 'outcome': 'taken_over', 'ended': '~'}, "
           "{'holder': 'b', 'live': true, 'outcome': null, 'ended': null}]}");
}

TEST(a_heartbeat_extends_a_claim)
{
    struct answer *run = claim_briefly("a");
    struct answer *beat =
        ask(server(0), "POST /v1/claims/%s/heartbeat {'ttl': 3600}", claim_in(run));
    expect(beat, 200, "{'ttl': 3600, 'live': true}");
    clock_sleep(0.1);
    expect(claimed("b", "'epochs': 10"), 200,
           "{'next': {'action': 'wait', 'held': {'expires': '%s'}}}", text_at(beat, "/expires"));
    assert_true(strcmp(text_at(heartbeat(claim_in(run)), "/expires"), text_at(beat, "/expires")) >
                0);
}

TEST(the_same_holder_takes_over_at_once)
{
    struct answer *before = claimed("job-7", "'epochs': 10");
    const char *kept = saved(before, "'epoch': 3");
    struct answer *after = claimed("job-7", "'epochs': 10");
    expect(after, 200, "{'next': {'action': 'resume', 'checkpoint': {'id': '%s'}}}", kept);
    expect_status(record(before, "'epoch': 4"), 409);
    saved(after, "'epoch': 4");
}

TEST(an_attempt_ends_and_stays_on_record)
{
    static const char *const outcomes[] = {"failed", "stopped_early", "finished"};
    struct answer *run = NULL;
    for (size_t i = 0; i < ARRAY_LEN(outcomes); i++) {
        run = claimed(outcomes[i], "'epochs': 10");
        const char *last = saved(run, "'epoch': 2");
        for (int retry = 0; retry < 2; retry++)
            expect(ask(api, "POST /v1/claims/%s/end {'outcome': '%s', 'detail': 'exit 1'}",
                       claim_in(run), outcomes[i]),
                   200, "{'live': false, 'outcome': '%s', 'detail': 'exit 1', 'ended': '~'}",
                   outcomes[i]);
        expect_status(heartbeat(claim_in(run)), 409);
        expect_status(record(run, "'epoch': 1"), 409);
        expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': true}", last), 200);
    }
    expect_status(end_claim(claim_in(run), "failed"), 409);
    expect_refusal(end_claim(claim_in(run), "taken_over"), "/outcome");

    const char *model = id_in(run, "model"), *live = claim_in(claimed("last", "'epochs': 20"));
    assert_json(listed("outcome", "/v1/claims?node=%s&limit=3", model),
                test_quoted("['failed', 'stopped_early', 'finished', null]"));
    assert_set(listed("id", "/v1/claims?node=%s&live=true", model), live);
}

TEST(a_finished_run_is_not_claimed)
{
    struct answer *run = claimed("a", "'epochs': 10");
    saved(run, "'epoch': 10");
    expect(claimed("b", "'epochs': 10"), 200, "{'next': {'action': 'done', 'claim': null}}");
    expect_status(end_claim(claim_in(run), "finished"), 200);
}

TEST(a_longer_run_waits_only_for_one_whose_checkpoints_it_could_use)
{
    struct answer *ten = claimed("a", "'epochs': 10");
    expect(claimed("b", "'epochs': 20"), 201,
           "{'next': {'action': 'wait', 'claim': null, 'held': {'node': '%s', 'holder': 'a'}}}",
           id_in(ten, "run"));
    const char *last = saved(ten, "'epoch': 10");
    expect(claimed("b", "'epochs': 20"), 200,
           "{'next': {'action': 'resume', 'claim': {'from': '%s'}}}", last);

    claimed("a", "'epochs': 10, 'lr_schedule': 'cosine'");
    expect(claimed("b", "'epochs': 20, 'lr_schedule': 'cosine'"), 201,
           "{'next': {'action': 'start', 'claim': {'holder': 'b'}}}");
}

TEST(racing_budgets_of_one_model_are_not_trained_side_by_side)
{
    for (int round = 0; round < 25; round++) {
        struct answer *runs[3], *answers[ARRAY_LEN(runs)];
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            runs[i] = experiment("'epochs': %zu, 'seed': %d", 10 + i, round);
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            answers[i] = ask_later(server(i), "POST /v1/nodes/%s/claims {'holder': 'h%zu'}",
                                   id_in(runs[i], "run"), i);
        int starts = 0;
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            starts += strcmp(text_at(answer_await(answers[i]), "/action"), "start") == 0;
        assert_int_equal(starts, 1);
    }
}

TEST(a_waiter_hears_of_the_result_through_another_server)
{
    struct answer *run = claimed("a", "'epochs': 10");
    struct answer *brief = resume(run, "epochs=10&wait=0.3");
    assert_true(expect(brief, 200, "{'action': 'wait'}")->seconds >= 0.29);

    struct answer *waiter =
        ask_later(server(0), "GET /v1/models/%s/resume?epochs=10&wait=60", id_in(run, "model"));
    assert_false(answer_arrives(waiter, 0.2));
    saved(run, "'epoch': 5");
    assert_false(answer_arrives(waiter, 0.5));
    const char *last = saved(run, "'epoch': 10");
    assert_true(answer_arrives(waiter, 30));
    expect_offer(waiter, "done", last);
}

TEST(when_a_holder_fails_one_waiter_takes_over)
{
    struct answer *run = claimed("a", "'epochs': 10"), *waiters[9];
    for (size_t i = 0; i < ARRAY_LEN(waiters); i++)
        waiters[i] = ask_later(server(i), "POST /v1/nodes/%s/claims {'holder': 'w%zu', 'wait': 60}",
                               id_in(run, "run"), i);
    assert_false(answer_arrives(waiters[0], 0.3));
    expect_status(end_claim(claim_in(run), "failed"), 200);

    const struct answer *winner = NULL;
    for (size_t i = 0; !winner; i++) {
        assert_true(i < 3000);
        if (answer_arrives(waiters[i % ARRAY_LEN(waiters)], 0.01))
            winner = waiters[i % ARRAY_LEN(waiters)];
    }
    const char *last = saved(run, "'epoch': 10, 'claim': '%s'", text_at(winner, "/claim/id"));
    for (size_t i = 0; i < ARRAY_LEN(waiters); i++)
        if (waiters[i] != winner)
            expect_offer(answer_await(waiters[i]), "done", last);
}

TEST(a_waiter_that_has_left_gets_no_claim)
{
    struct answer *run = claimed("a", "'epochs': 10");
    const struct question impatient = {
        .method = "POST",
        .path = test_quoted("/v1/nodes/%s/claims", id_in(run, "run")),
        .body = bytes_of(test_quoted("{'holder': 'gone', 'wait': 60}")),
        .patience = 0.3};
    expect_status(answer_await(ask_exactly(api, impatient)), 0);

    /* A waiter that stays shows when waiters have been woken. */
    struct answer *witness =
        ask_later(api, "GET /v1/models/%s/resume?epochs=10&wait=60", id_in(run, "model"));
    assert_false(answer_arrives(witness, 0.2));
    expect_status(end_claim(claim_in(run), "failed"), 200);
    expect_start(answer_await(witness));
    clock_sleep(0.3);
    expect_start(resume(run, "epochs=10"));
}

TEST(a_waiter_takes_over_when_the_claim_expires)
{
    experiment_with("'claim': {'holder': 'a', 'ttl': 0.5}", "'epochs': 10");
    struct answer *next = experiment_with("'claim': {'holder': 'b'}, 'wait': 60", "'epochs': 10");
    expect(next, 200, "{'next': {'action': 'start', 'claim': {'holder': 'b', 'ttl': 60}}}");
    assert_true(next->seconds < 30);
}

TEST(a_stage_is_claimed_like_a_run)
{
    const char *node = id_in(experiment("'epochs': 1"), "preprocessed");
    const char *claim =
        text_at(ask(api, "POST /v1/nodes/%s/claims {'holder': 'a'}", node), "/claim/id");
    expect(ask(api, "POST /v1/nodes/%s/claims {'holder': 'b'}", node), 200,
           "{'action': 'wait', 'output': null, 'claim': null, 'held': {'holder': 'a'}}");
    struct answer *waiter =
        ask_later(server(0), "POST /v1/nodes/%s/claims {'holder': 'b', 'wait': 60}", node);
    assert_false(answer_arrives(waiter, 0.2));

    const char *uri = fresh_uri();
    expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}", node, uri), 409);
    expect_status(
        ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s', 'claim': '%s'}", node, uri, claim), 201);
    assert_true(answer_arrives(waiter, 30));
    expect(waiter, 200, "{'action': 'done', 'claim': null, 'output': {'uri': '%s'}}", uri);
}

/* How often registrations have waited for the database. */
static int trips(void)
{
    static const char name[] = "trips_total{method=\"POST\",route=\"/v1/experiments\"}";
    const char *line = strstr(ask(api, "GET /metrics")->text, name);
    return line ? (int)strtol(line + strlen(name), NULL, 10) : 0;
}

static double epochs_saved(void)
{
    return number_at(ask(api, "GET /v1/stats"), "/totals/epochs_saved");
}

TEST(a_launch_takes_two_trips_to_claim_and_one_once_its_reuse_is_counted)
{
    static const struct {
        int epochs;
        const char *action;
        int trips, saves;
    } launches[] = {{2, "start", 2, 0},  {2, "done", 2, 2}, {2, "done", 1, 0},
                    {5, "resume", 2, 2}, {5, "done", 2, 3}, {5, "done", 1, 0}};
    for (size_t i = 0; i < ARRAY_LEN(launches); i++) {
        const int before = trips(), epochs = launches[i].epochs;
        const double saved_before = epochs_saved();
        struct answer *answer = claimed("a", "'epochs': %d", epochs);
        assert_string_equal(text_at(answer, "/next/action"), launches[i].action);
        assert_int_equal(trips() - before, launches[i].trips);
        assert_int_equal((int)(epochs_saved() - saved_before), launches[i].saves);
        if (strcmp(launches[i].action, "done") != 0) {
            saved(answer, "'epoch': %d", epochs);
            expect_status(end_claim(claim_in(answer), "finished"), 200);
        }
    }
}

TEST(a_claim_can_give_way_to_a_stage_that_has_been_begun)
{
    static const char claim[] = "'claim': {'holder': 'a', 'unless_staged': true}";
    static const char *const stages[] = {"preprocessed", "encoded"};
    for (size_t i = 0; i < ARRAY_LEN(stages); i++) {
        fresh_corpus();
        struct answer *first = experiment_with(claim, "'epochs': 1, 'seed': 1");
        expect(first, 201, "{'next': {'action': 'start', 'claim': {'holder': 'a'}}}");

        const char *stage = id_in(first, stages[i]);
        struct answer *held = ask(api, "POST /v1/nodes/%s/claims {'holder': 'b'}", stage);
        expect(experiment_with(claim, "'epochs': 1, 'seed': 2"), 201, "{'next': null}");
        expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s', 'claim': '%s'}", stage,
                          fresh_uri(), text_at(held, "/claim/id")),
                      201);
        end_claim(text_at(held, "/claim/id"), "finished");
        expect(experiment_with(claim, "'epochs': 1, 'seed': 2"), 200, "{'next': null}");
        expect(claimed("c", "'epochs': 1, 'seed': 2"), 200, "{'next': {'action': 'start'}}");
    }
}

TEST(bad_claims_are_refused)
{
    static const char *const cases[][2] = {
        {"'claim': {}", "/claim/holder"},
        {"'claim': {'holder': ''}", "/claim/holder"},
        {"'claim': {'holder': 'a', 'ttl': 0}", "/claim/ttl"},
        {"'claim': {'holder': 'a', 'ttl': 604801}", "/claim/ttl"},
        {"'claim': {'holder': 'a', 'lease': 5}", "/claim/lease"},
        {"'claim': true", "/claim"},
        {"'wait': -1", "/wait"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refusal(ask(api, "POST /v1/experiments {%s, 'model': {'epochs': 1}, %s}", corpus(),
                           cases[i][0]),
                       cases[i][1]);
    const char *model = id_in(expect_status(experiment("'epochs': 1"), 201), "model");
    expect_status(ask(api, "POST /v1/nodes/%s/claims {'holder': 'a'}", model), 400);
}
