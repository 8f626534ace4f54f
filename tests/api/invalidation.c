/* Invalidation, rebuilds and undo. */
#include "api/fixture.h"

#define expect_valid(id) expect(checkpoint(id), 200, "{'invalid': false}")
#define expect_invalid(id) expect(checkpoint(id), 200, "{'invalid': true}")

static struct answer *undo(const struct answer *invalidation)
{
    return expect(ask(api, "POST /v1/invalidations/%s/undo", text_at(invalidation, "/id")), 200,
                  "{'undone': '~'}");
}

static const char *output_of(const struct answer *run, const char *kind)
{
    return text_at(
        ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}", id_in(run, kind), fresh_uri()), "/id");
}

TEST(an_invalidation_does_what_its_preview_shows)
{
    struct answer *base = experiment("'epochs': 10");
    const char *encoded = id_in(base, "encoded"), *weights = saved(base, "'epoch': 10");
    const char *text = output_of(base, "preprocessed"), *tokens = output_of(base, "encoded");
    struct answer *running = claimed("a", "'epochs': 20");
    fresh_corpus();
    struct answer *tuned = fine_tune(weights, "'epochs': 2");
    const char *tuned_weights = saved(tuned, "'epoch': 2");
    const char *unrelated = saved(experiment("'epochs': 2"), "'epoch': 2");

    const char *counts = "{'models': 2, 'runs': 3, 'checkpoints': 2, 'outputs': 1, 'claims': 1}";
    expect(ask(api, "GET /v1/nodes/%s/invalidate?limit=1", encoded), 200, "{'counts': %s}", counts);
    assert_set(listed("id", "/v1/nodes/%s/invalidate?limit=1", encoded), weights, tokens,
               tuned_weights, claim_in(running));
    expect_valid(weights);
    const json_t *lineage = listed("id", "/v1/nodes/%s/descendants", encoded);

    struct answer *done = invalidate(encoded);
    expect(done, 201, "{'node': '%s', 'reason': 'a tokenizer bug', 'counts': %s, 'undone': null}",
           encoded, counts);
    expect_invalid(weights);
    expect_invalid(tuned_weights);
    expect_valid(unrelated);
    expect(ask(api, "GET /v1/outputs/%s", tokens), 200, "{'invalid': true}");
    expect(ask(api, "GET /v1/outputs/%s", text), 200, "{'invalid': false}");
    expect_start(resume(base, "epochs=10"));
    expect(heartbeat(claim_in(running)), 409, "{'detail': '~a tokenizer bug'}");
    expect_status(record(running, "'epoch': 11"), 409);
    expect(ask(api, "GET /v1/claims/%s", claim_in(running)), 200, "{'outcome': 'invalidated'}");

    expect(ask(api, "GET /v1/nodes/%s", id_in(tuned, "model")), 200,
           "{'invalid': true, 'invalidation': %s}", done->text);
    expect(ask(api, "GET /v1/nodes/%s", id_in(base, "corpus")), 200, "{'invalidation': null}");
    assert_true(json_equal(listed("id", "/v1/nodes/%s/descendants", encoded), lineage));
    assert_contains(test_text(listed("id", "/v1/invalidations")), text_at(done, "/id"));

    expect(ask(api, "GET /v1/invalidations/%s/undo", text_at(done, "/id")), 200,
           "{'counts': {'models': 2, 'checkpoints': 2, 'outputs': 1}, 'still_invalid': 0}");
    expect_invalid(weights);
}

TEST(invalidation_follows_resumed_runs)
{
    struct answer *ten = experiment("'epochs': 10");
    const char *five = saved(ten, "'epoch': 5"), *bad = saved(ten, "'epoch': 10");
    struct answer *twenty = claimed("a", "'epochs': 20");
    const char *resumed = saved(twenty, "'epoch': 20");
    const char *further = saved(experiment("'epochs': 30"), "'epoch': 21, 'from': '%s'", resumed);
    const char *tuned = saved(fine_tune(further, "'epochs': 1"), "'epoch': 1");
    struct answer *running = claimed("b", "'epochs': 40");
    const char *fresh = saved(experiment("'epochs': 7"), "'epoch': 7");

    expect(invalidate(bad), 201, "{'counts': {'checkpoints': 4, 'claims': 2}}");
    expect_invalid(resumed);
    expect_invalid(further);
    expect_invalid(tuned);
    expect_valid(five);
    expect_status(record(running, "'epoch': 22"), 409);
    expect_offer(resume(ten, "epochs=40"), "resume", fresh);
}

TEST(a_rebuild_needs_a_new_claim_and_revives_nothing)
{
    struct answer *run = experiment("'epochs': 10");
    const char *uri = fresh_uri(), *old = saved(run, "'epoch': 10, 'uri': '%s'", uri);
    const char *encoded = id_in(run, "encoded");
    output_of(run, "encoded");
    expect_status(invalidate(id_in(run, "preprocessed")), 201);

    expect_status(record(run, "'epoch': 9"), 409);
    expect_status(record(experiment("'epochs': 10, 'lr': 1"), "'epoch': 9"), 409);
    expect_status(ask(api, "POST /v1/nodes/%s/outputs {'uri': '/late'}", encoded), 409);

    struct answer *again = claimed("a", "'epochs': 10");
    expect(again, 200, "{'outputs': {'encoded': null}, 'next': {'action': 'start'}}");
    const char *rebuilt = saved(again, "'epoch': 10, 'uri': '%s'", uri);
    expect_offer(resume(run, "epochs=10"), "done", rebuilt);
    expect_invalid(old);
    expect(ask(api, "GET /v1/nodes/%s", rebuilt), 200, "{'invalid': false, 'invalidation': null}");
    assert_json(listed("invalid", "/v1/nodes/%s/descendants", id_in(run, "run")), "[true, false]");
    expect(fine_tune(rebuilt, "'epochs': 1"), 201, "{'next': {'action': 'start'}}");

    const char *claim =
        text_at(ask(api, "POST /v1/nodes/%s/claims {'holder': 'a'}", encoded), "/claim/id");
    expect(ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s', 'claim': '%s'}", encoded, fresh_uri(),
               claim),
           201, "{'invalid': false}");
}

TEST(nothing_made_from_an_invalid_checkpoint_is_ever_valid)
{
    struct answer *run = experiment("'epochs': 10");
    const char *bad = saved(run, "'epoch': 5");
    struct answer *tuned = fine_tune(bad, "'epochs': 1");
    const char *evaluation = text_at(
        ask(api, "POST /v1/nodes {'kind': 'evaluation', 'config': {}, 'parents': {'of': '%s'}}",
            bad),
        "/id");
    expect_status(invalidate(bad), 201);

    for (int epochs = 1; epochs <= 2; epochs++)
        expect_status(
            ask(api,
                "POST /v1/experiments {%s, 'model': {'epochs': %d}, 'parents': {'init': '%s'}}",
                corpus(), epochs, bad),
            409);
    expect_status(
        ask(api, "POST /v1/nodes {'kind': 'sampler', 'config': {}, 'parents': {'of': '%s'}}", bad),
        409);
    expect_status(ask(api, "POST /v1/nodes/%s/claims {'holder': 'a'}", id_in(tuned, "run")), 409);
    expect_status(ask(api, "POST /v1/nodes/%s/claims {'holder': 'a'}", evaluation), 409);
    expect_status(record(tuned, "'epoch': 1"), 409);
    expect_status(record(claimed("a", "'epochs': 10"), "'epoch': 6, 'from': '%s'", bad), 409);
}

TEST(repeating_an_invalidation_does_nothing_until_something_is_new)
{
    struct answer *run = experiment("'epochs': 10");
    const char *model = id_in(run, "model");
    saved(run, "'epoch': 1");
    const char *first = text_at(expect_status(invalidate(model), 201), "/id");
    expect(invalidate(model), 200, "{'id': '%s'}", first);

    struct answer *again = claimed("a", "'epochs': 10");
    expect(invalidate(model), 201, "{'counts': {'claims': 1}}");
    expect_status(heartbeat(claim_in(again)), 409);
    expect_refusal(ask(api, "POST /v1/nodes/%s/invalidate {}", model), "/reason");
}

TEST(undo_restores_what_no_other_invalidation_covers)
{
    struct answer *run = claimed("a", "'epochs': 10"), *other = experiment("'epochs': 10, 'lr': 1");
    const char *kept = saved(run, "'epoch': 5"), *twice = saved(other, "'epoch': 5");
    struct answer *wide = invalidate(id_in(run, "corpus"));
    struct answer *narrow = expect_status(invalidate(id_in(other, "model")), 201);

    assert_string_equal(undo(wide)->text, undo(wide)->text);
    expect_offer(resume(run, "epochs=10"), "resume", kept);
    expect_invalid(twice);
    expect_status(heartbeat(claim_in(run)), 409);
    saved(run, "'epoch': 6, 'claim': null");
    expect(ask(api, "GET /v1/nodes/%s", id_in(run, "model")), 200, "{'invalidation': null}");

    undo(narrow);
    expect_valid(twice);
    expect_status(invalidate(id_in(run, "corpus")), 201);
    expect_invalid(kept);
}

TEST(undo_does_not_bring_back_what_a_rebuild_overwrote)
{
    struct answer *run = experiment("'epochs': 10");
    const char *uri = fresh_uri(), *old = saved(run, "'epoch': 10, 'uri': '%s'", uri);
    struct answer *invalidation = invalidate(id_in(run, "run"));
    struct answer *again = claimed("a", "'epochs': 10");
    const char *rebuilt = saved(again, "'epoch': 1, 'uri': '%s'", uri);
    expect_status(end_claim(claim_in(again), "failed"), 200);
    undo(invalidation);
    expect(checkpoint(old), 200, "{'invalid': false, 'missing': true}");
    expect_offer(resume(run, "epochs=10"), "resume", rebuilt);
}

TEST(a_write_that_races_an_invalidation_is_refused_or_covered)
{
    for (int round = 0; round < 8; round++) {
        fresh_corpus();
        struct answer *base = experiment("'epochs': 10"), *runs[6], *writes[ARRAY_LEN(runs)];
        const char *weights = saved(base, "'epoch': 10");
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            runs[i] =
                i % 2 ? fine_tune(weights, "'epochs': %zu", i) : experiment("'epochs': 2%zu", i);

        struct answer *invalidation = NULL;
        for (size_t i = 0; i < ARRAY_LEN(runs); i++) {
            writes[i] =
                ask_later(server(i), "POST /v1/runs/%s/checkpoints {'uri': '%s', %s}",
                          id_in(runs[i], "run"), fresh_uri(),
                          i % 2 ? "'epoch': 1" : test_quoted("'epoch': 11, 'from': '%s'", weights));
            if (i == (size_t)round % ARRAY_LEN(runs))
                invalidation =
                    ask_later(api, "POST /v1/nodes/%s/invalidate {'reason': 'r'}", weights);
        }
        expect_status(answer_await(invalidation), 201);
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            if (answer_await(writes[i])->status != 409)
                expect_invalid(text_at(writes[i], "/id"));
    }
}
