/* Recording and correcting checkpoints, and the outputs of stages. */
#include "api/fixture.h"

TEST(a_checkpoint_comes_back_as_it_was_recorded)
{
    struct answer *run = experiment("'epochs': 10");
    const char *members = test_quoted(
        "'epoch': 2.5, 'step': 200, 'uri': '%s/é \\\\x', 'resumable': false, 'layout': 'fsdp-8', "
        "'digest': 'sha256:ab', 'bytes': 5000000000000, 'metrics': {'loss': 0.1, 'tiny': 1e-300}",
        fresh_uri());
    struct answer *made = expect(record(run, "%s", members), 201, "{%s}", members);
    expect(made, 201,
           "{'run': '%s', 'model': '%s', 'budget': {'epochs': 10}, 'final': false, 'from': null, "
           "'claim': null, 'pinned': false, 'missing': false, 'invalid': false, 'author': 'admin'}",
           id_in(run, "run"), id_in(run, "model"));
    const char *id = text_at(made, "/id");
    assert_true(tree_equal(checkpoint(id)->json, made->json));
    expect(ask(api, "GET /v1/nodes/%s", id), 200,
           "{'kind': 'checkpoint', 'config': {'epoch': 2.5, 'step': 200, 'nonce': '~'}, "
           "'parents': {'run': '%s'}}",
           id_in(run, "run"));
}

TEST(bad_checkpoints_are_refused_and_not_stored)
{
    static const char *const cases[][2] = {
        {"'epoch': 11", "/epoch"},
        {"'epoch': 10.0001", "/epoch"},
        {"'epoch': -1", "/epoch"},
        {"'epoch': '3'", "/epoch"},
        {"'epoch': NaN", "/epoch"},
        {"'step': -1", "/step"},
        {"'epoch': 1, 'uri': 'runs/1'", "/uri"},
        {"'epoch': 1, 'uri': './runs/1'", "/uri"},
        {"'epoch': 1, 'uri': '~/runs/1'", "/uri"},
        {"'epoch': 1, 'uri': ''", "/uri"},
        {"'epoch': 1, 'uri': 's3://a/\\u0000b'", "/uri"},
        {"'epoch': 1, 'resumable': 'no'", "/resumable"},
        {"'epoch': 1, 'resumeable': false", "/resumeable"},
        {"'epoch': 1, 'bytes': -1", "/bytes"},
        {"'epoch': 1, 'bytes': 1e30", "/bytes"},
        {"'epoch': 1, 'metrics': {'loss': 'low'}", "/metrics/loss"},
        {"'epoch': 1, 'from': 'abc'", "/from"},
        {"'epoch': 1, 'from': '" UNKNOWN_ID "'", "/from"},
        {"'epoch': 1, 'claim': '" UNKNOWN_ID "'", "/claim"},
    };
    struct answer *run = experiment("'epochs': 10");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_refusal(record(run, "%s", cases[i][0]), cases[i][1]);
    expect(record(run, "'final': false"), 400, "{'detail': '~epoch'}");
    expect_refusal(record(experiment("'max_steps': 80"), "'step': 81"), "/step");
    expect_status(
        ask(api, "POST /v1/runs/%s/checkpoints {'epoch': 1, 'uri': '/a'}", id_in(run, "model")),
        404);
    assert_json(listed("id", "/v1/models/%s/checkpoints", id_in(run, "model")), "[]");
}

TEST(a_location_holds_one_thing)
{
    struct answer *run = experiment("'epochs': 10"), *other = experiment("'epochs': 10, 'lr': 1");
    const char *uri = fresh_uri();
    const char *first = saved(run, "'epoch': 1, 'uri': '%s/'", uri);
    const char *second = saved(run, "'epoch': 2, 'uri': '%s'", uri);
    expect(checkpoint(first), 200, "{'missing': true}");
    expect_offer(resume(run, "epochs=10"), "resume", second);

    const char *third = saved(other, "'epoch': 1, 'uri': '%s/', 'digest': 'a'", uri);
    expect_start(resume(run, "epochs=10"));
    const char *twin = saved(run, "'epoch': 3, 'uri': '%s', 'digest': 'a'", uri);
    expect(checkpoint(third), 200, "{'missing': false}");

    const char *output = text_at(
        ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}", id_in(run, "encoded"), uri), "/id");
    expect(checkpoint(third), 200, "{'missing': true}");
    expect(checkpoint(twin), 200, "{'missing': true}");
    saved(run, "'epoch': 4, 'uri': '%s'", uri);
    expect(ask(api, "GET /v1/outputs/%s", output), 200, "{'missing': true}");
}

TEST(spellings_of_one_path_are_one_location)
{
    struct answer *run = experiment("'epochs': 10");
    const char *previous = saved(run, "'epoch': 0, 'uri': '/out/last'");
    int epoch = 0;
    for (const char *const *uri =
             WORDS("/out//last", "/out/./last", "file:///out/last", "/out/a/../last//");
         *uri; uri++) {
        const char *next = saved(run, "'epoch': %d, 'uri': '%s'", ++epoch, *uri);
        expect(checkpoint(previous), 200, "{'missing': true}");
        previous = next;
    }
}

TEST(racing_writers_leave_one_record_at_a_location)
{
    struct answer *runs[12], *answers[ARRAY_LEN(runs)];
    for (size_t i = 0; i < ARRAY_LEN(runs); i++)
        runs[i] = experiment("'epochs': 10, 'seed': %zu", i);
    for (int round = 1; round <= 5; round++) {
        const char *uri = fresh_uri();
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            answers[i] =
                ask_later(server(i), "POST /v1/runs/%s/checkpoints {'epoch': %d, 'uri': '%s'}",
                          id_in(runs[i], "run"), round, uri);
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            expect_status(answer_await(answers[i]), 201);
        int present = 0;
        for (size_t i = 0; i < ARRAY_LEN(runs); i++)
            present += json_is_false(json_at(checkpoint(text_at(answers[i], "/id")), "/missing"));
        assert_int_equal(present, 1);
    }
}

TEST(a_retry_gives_the_same_checkpoint_and_leaves_every_mark)
{
    struct answer *run = experiment("'epochs': 10");
    const char *uri = fresh_uri();
    const char *first = saved(run, "'epoch': 1, 'uri': '%s', 'digest': 'a'", uri);
    expect(record(run, "'epoch': 1, 'uri': '%s'", uri), 200, "{'id': '%s'}", first);
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'pinned': true, 'resumable': false}", first),
                  200);

    const char *second = saved(run, "'epoch': 2, 'uri': '%s'", uri);
    expect(record(run, "'epoch': 1, 'uri': '%s', 'digest': 'a'", uri), 200,
           "{'id': '%s', 'missing': true, 'pinned': true, 'resumable': false}", first);
    expect(checkpoint(second), 200, "{'missing': false}");

    assert_string_not_equal(saved(run, "'epoch': 1, 'uri': '%s', 'digest': 'b'", uri), first);
    assert_string_not_equal(saved(run, "'epoch': 1"), first);
    assert_string_not_equal(saved(claimed("a", "'epochs': 10"), "'epoch': 2, 'uri': '%s'", uri),
                            second);
}

TEST(a_late_retry_without_a_claim_puts_what_overwrote_it_in_doubt)
{
    for (int has_claim = 0; has_claim < 2; has_claim++) {
        fresh_corpus();
        struct answer *run = has_claim ? claimed("a", "'epochs': 10") : experiment("'epochs': 10");
        const char *uri = fresh_uri();
        const char *first = saved(run, "'epoch': 1, 'uri': '%s'", uri);
        const char *second = saved(run, "'epoch': 2, 'uri': '%s'", uri);
        test_sql(api->database,
                 test_quoted("UPDATE result SET created = created - interval $$1 hour$$ "
                             "WHERE uri = $$%s$$",
                             uri));

        expect(record(run, "'epoch': 2, 'uri': '%s'", uri), 200, "{'missing': false}");
        expect(record(run, "'epoch': 1, 'uri': '%s'", uri), 200, "{'id': '%s', 'missing': true}",
               first);
        expect(checkpoint(second), 200, "{'missing': %s}", has_claim ? "false" : "true");
    }
}

TEST(racing_retries_make_one_checkpoint)
{
    const char *run = id_in(experiment("'epochs': 10"), "run"), *uri = fresh_uri();
    struct answer *answers[30];
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        answers[i] = ask_later(server(i), "POST /v1/runs/%s/checkpoints {'epoch': 1, 'uri': '%s'}",
                               run, uri);
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        assert_string_equal(text_at(answer_await(answers[i]), "/id"),
                            text_at(answer_await(answers[0]), "/id"));
    assert_json(listed("missing", "/v1/runs/%s/checkpoints", run), "[false]");
}

TEST(from_must_serve_the_run_and_defaults_to_the_claims)
{
    struct answer *twelve = experiment("'epochs': 12");
    const char *five = saved(twelve, "'epoch': 5"), *ten = saved(twelve, "'epoch': 10");
    const char *foreign = saved(experiment("'epochs': 12, 'seed': 1"), "'epoch': 5");
    struct answer *seven = experiment("'epochs': 7");
    expect_refusal(record(seven, "'epoch': 7, 'from': '%s'", ten), "/from");
    expect_refusal(record(seven, "'epoch': 7, 'from': '%s'", foreign), "/from");
    expect_refusal(record(seven, "'epoch': 7, 'from': '%s'", id_in(seven, "model")), "/from");
    expect(record(seven, "'epoch': 6, 'from': '%s'", five), 201, "{'from': '%s'}", five);

    struct answer *twenty = claimed("a", "'epochs': 20");
    expect(twenty, 201, "{'next': {'claim': {'from': '%s'}}}", ten);
    expect(record(twenty, "'epoch': 11"), 201, "{'from': '%s', 'claim': '%s'}", ten,
           claim_in(twenty));

    const char *decayed = saved(experiment("'epochs': 10, 'lr_schedule': 'cosine'"), "'epoch': 5");
    expect_refusal(record(experiment("'epochs': 20, 'lr_schedule': 'cosine'"),
                          "'epoch': 6, 'from': '%s'", decayed),
                   "/from");
}

TEST(corrections_take_effect)
{
    struct answer *run = experiment("'epochs': 10");
    const char *early = saved(run, "'epoch': 2");
    const char *late = saved(run, "'epoch': 8, 'metrics': {'loss': NaN, 'top': -Infinity}");
    expect(ask(api, "PATCH /v1/checkpoints/%s {'metrics': {'top': 0.5, 'new': Infinity}}", late),
           200, "{'metrics': {'loss': 'NaN', 'top': 0.5, 'new': 'Infinity'}, 'resumable': true}");
    expect(
        ask(api, "PATCH /v1/checkpoints/%s {'resumable': false, 'bytes': 7, 'layout': 'x'}", late),
        200, "{'resumable': false, 'bytes': 7, 'layout': 'x', 'metrics': {'top': 0.5}}");
    expect_offer(resume(run, "epochs=10"), "resume", early);

    const char *moved = fresh_uri();
    expect(ask(api, "PATCH /v1/checkpoints/%s {'uri': '%s'}", early, moved), 200, "{'id': '%s'}",
           early);
    expect(resume(run, "epochs=10"), 200, "{'checkpoint': {'uri': '%s'}}", moved);
    expect_refusal(ask(api, "PATCH /v1/checkpoints/%s {'uri': 'relative'}", early), "/uri");
    expect_refusal(ask(api, "PATCH /v1/checkpoints/%s {'epoch': 3}", early), "/epoch");
}

TEST(a_correction_cannot_put_two_things_at_a_location)
{
    struct answer *run = experiment("'epochs': 10");
    const char *uri = fresh_uri();
    const char *first = saved(run, "'epoch': 1, 'uri': '%s'", uri),
               *second = saved(run, "'epoch': 2");
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'uri': '%s/'}", second, uri), 200);
    assert_json(listed("missing", "/v1/runs/%s/checkpoints", id_in(run, "run")), "[true, false]");
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': false}", first), 200);
    assert_json(listed("missing", "/v1/runs/%s/checkpoints", id_in(run, "run")), "[false, true]");
}

TEST(a_missing_checkpoint_gives_way_to_the_next)
{
    struct answer *run = experiment("'epochs': 10");
    const char *two = saved(run, "'epoch': 2"), *four = saved(run, "'epoch': 4");
    const char *ten = saved(run, "'epoch': 10");
    expect_offer(ask(api, "POST /v1/checkpoints/%s/missing {}", ten), "resume", four);
    expect_offer(ask(api, "POST /v1/checkpoints/%s/missing {}", ten), "resume", four);

    struct answer *twenty = claimed("a", "'epochs': 20");
    struct answer *next =
        ask(api, "POST /v1/checkpoints/%s/missing {'run': '%s', 'claim': {'holder': 'a'}}", four,
            id_in(twenty, "run"));
    expect(next, 201, "{'action': 'resume', 'remaining': {'epochs': 18}, 'claim': {'from': '%s'}}",
           two);
    assert_json(listed("missing", "/v1/models/%s/checkpoints", id_in(run, "model")),
                "[false, true, true]");
    assert_json(listed("id", "/v1/runs/%s/checkpoints", id_in(twenty, "run")), "[]");

    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': false}", ten), 200);
    expect_offer(resume(run, "epochs=10"), "done", ten);
}

TEST(an_experiment_says_which_stages_are_there)
{
    struct answer *run = experiment("'epochs': 1");
    expect(run, 201, "{'outputs': {'preprocessed': null, 'encoded': null}}");
    const char *node = id_in(run, "encoded");
    const char *body = test_quoted("{'uri': '%s', 'bytes': 9, 'digest': 'd'}", fresh_uri());
    struct answer *output = ask(api, "POST /v1/nodes/%s/outputs %s", node, body);
    const char *id = text_at(expect(output, 201, "%s", body), "/id");
    expect(ask(api, "POST /v1/nodes/%s/outputs %s", node, body), 200, "{'id': '%s'}", id);
    expect(experiment("'epochs': 1, 'lr': 2"), 201,
           "{'outputs': {'preprocessed': null, 'encoded': %s}}", output->text);

    expect(ask(api, "PATCH /v1/outputs/%s {'missing': true}", id), 200, "{'node': '%s'}", node);
    expect(experiment("'epochs': 1"), 200, "{'outputs': {'encoded': null}}");
    assert_set(listed("id", "/v1/nodes/%s/outputs", node), id);

    expect_refusal(ask(api, "POST /v1/nodes/%s/outputs {'uri': 'relative'}", node), "/uri");
    expect_status(ask(api, "POST /v1/nodes/%s/outputs %s", id_in(run, "run"), body), 400);
    expect_status(checkpoint(id), 404);
    expect(ask(api, "GET /v1/nodes/%s/outputs", id_in(run, "run")), 400,
           "{'detail': '~a run has checkpoints'}");
}
