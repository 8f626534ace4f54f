/* The plan of what can be deleted. */
#include "api/fixture.h"

static json_t *deletable(const struct answer *run)
{
    return listed("id", "/v1/cleanup?under=%s&limit=2", id_in(run, "corpus"));
}

TEST(superseded_checkpoints_can_go_once_the_user_confirms)
{
    struct answer *run = experiment("'epochs': 4");
    const char *one = saved(run, "'epoch': 1, 'bytes': 5000000000");
    const char *two = saved(run, "'epoch': 2, 'bytes': 20"), *three = saved(run, "'epoch': 3");
    const char *last = saved(run, "'epoch': 4, 'bytes': 4000");
    expect(ask(api, "GET /v1/cleanup?under=%s&limit=1", id_in(run, "model")), 200,
           "{'count': 3, 'bytes': 5000000020, 'unsized': 1, 'items': [{'id': '%s', 'kind': "
           "'checkpoint', 'node': '%s', 'bytes': 5000000000, 'why': 'superseded'}]}",
           one, id_in(run, "run"));
    assert_set(deletable(run), one, two, three);
    assert_contains(test_text(listed("id", "/v1/cleanup?limit=1000")), three);

    expect_refusal(ask(api, "POST /v1/cleanup {'deleted': ['%s', '" UNKNOWN_ID "']}", three),
                   "/deleted/1");
    expect(ask(api, "POST /v1/cleanup {'deleted': ['%s', '%s']}", one, two), 200,
           "{'count': 2, 'bytes': 5000000020}");
    expect_status(ask(api, "POST /v1/cleanup {'deleted': ['%s', '%s']}", one, two), 200);
    assert_set(deletable(run), three);
    expect(checkpoint(one), 200, "{'missing': true}");
    expect_offer(resume(run, "epochs=4"), "done", last);
}

TEST(a_page_may_be_long_but_ends_at_16_mib_of_locations)
{
    struct answer *run = experiment("'steps': 6000");
    const char *last = saved(run, "'step': 6000");
    test_sql(
        api->database,
        scope_format(
            test_scope(),
            "INSERT INTO result (id, node, subject, unit, amount, step, resumable, final, uri, "
            "location, metrics, author) SELECT sha256(id || int4send(n)), node, subject, unit, "
            "amount, "
            "n, true, false, place, place, metrics, author FROM result, generate_series(1, 5000) "
            "n, "
            "rpad(uri || '-' || n || '-', 4000, 'x') place WHERE id = '\\x%s'",
            last));
    const char *path = "/v1/cleanup?limit=100000";
    struct answer *first = ask(server(0), "GET %s", path);
    struct answer *second = ask(api, "GET %s&cursor=%s", path, text_at(first, "/next"));
    assert_in_range(count_at(second, "/items"), 5000 - (16 << 20) / 4002, 1000);
    expect(second, 200, "{'count': %zu, 'next': null}",
           count_at(first, "/items") + count_at(second, "/items"));
    expect_status(ask(api, "GET %s1", path), 400);
    test_sql(api->database,
             scope_format(test_scope(),
                          "DELETE FROM result WHERE subject = '\\x%s' AND step < 6000",
                          id_in(run, "model")));
}

TEST(what_is_still_needed_is_never_in_the_plan)
{
    struct answer *run = experiment("'epochs': 10");
    const char *spare = saved(run, "'epoch': 1"), *pinned = saved(run, "'epoch': 2");
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'pinned': true}", pinned), 200);
    fine_tune(saved(run, "'epoch': 3"), "'epochs': 1");
    saved(run, "'epoch': 4");
    expect(experiment("'epochs': 4"), 201, "{'next': {'action': 'done'}}");
    expect_status(ask(api, "PUT /v1/names/kept-by-name {'id': '%s'}", saved(run, "'epoch': 4.5")),
                  201);
    const char *in_use = saved(run, "'epoch': 5");
    struct answer *resumer = claimed("a", "'epochs': 10");
    saved(resumer, "'epoch': 9");
    saved(resumer, "'epoch': 10, 'resumable': false");
    assert_set(deletable(run), spare);

    expect_status(end_claim(claim_in(resumer), "finished"), 200);
    assert_set(deletable(run), spare, in_use);
}

TEST(a_folder_stays_while_something_in_it_does)
{
    struct answer *run = experiment("'epochs': 3");
    const char *folder = fresh_uri();
    saved(run, "'epoch': 1, 'uri': '%s'", folder);
    const char *beside = saved(run, "'epoch': 2, 'uri': '%s/las'", folder);
    saved(run, "'epoch': 3, 'uri': '%s/last'", folder);
    assert_set(deletable(run), beside);
}

TEST(the_last_checkpoint_before_a_decay_is_kept_to_extend_the_run)
{
    struct answer *run = experiment_with(decaying_profile(), "'decay': 16, 'max_steps': 80");
    const char *early = saved(run, "'step': 40"), *decaying = saved(run, "'step': 72");
    saved(run, "'step': 60");
    saved(run, "'step': 80");
    assert_set(deletable(run), early, decaying);
}

TEST(invalidated_results_can_go_unless_pinned_or_rebuilt_in_place)
{
    struct answer *run = experiment("'epochs': 10");
    const char *uri = fresh_uri(), *bad = saved(run, "'epoch': 10");
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'pinned': true}", saved(run, "'epoch': 1")),
                  200);
    saved(run, "'epoch': 2, 'uri': '%s/', 'digest': 'same'", uri);
    const char *output = text_at(
        ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}", id_in(run, "encoded"), fresh_uri()),
        "/id");
    const char *invalidation = text_at(invalidate(id_in(run, "encoded")), "/id");
    saved(claimed("a", "'epochs': 10"), "'epoch': 2, 'uri': '%s', 'digest': 'same'", uri);

    assert_set(deletable(run), bad, output);
    assert_set(listed("why", "/v1/cleanup?under=%s", id_in(run, "model")), "invalidated");
    expect_status(ask(api, "POST /v1/invalidations/%s/undo", invalidation), 200);
    assert_null(strstr(test_text(deletable(run)), bad));
}

/* The verdict and the position that it rests on: between equals, either may be kept. */
static const char *verdict(const struct answer *run, int epochs)
{
    const struct answer *next = resume(run, test_quoted("epochs=%d", epochs));
    return test_quoted("%d: %s %s", epochs, text_at(next, "/action"),
                       test_text(json_object_get(json_at(next, "/checkpoint"), "epoch")));
}

TEST(following_the_plan_changes_no_verdict)
{
    static const int budgets[] = {3, 6, 9, 1000};
    uint64_t seed = 11;
    size_t deleted = 0;
    for (int round = 0; round < 12; round++) {
        fresh_corpus();
        struct answer *run = NULL;
        for (size_t i = 0; i < ARRAY_LEN(budgets) - 1; i++) {
            run = experiment("'epochs': %d, 'lr_schedule': '%s'", budgets[i],
                             round % 3 ? "constant" : "cosine");
            for (int epoch = 1; epoch <= budgets[i]; epoch++)
                if (test_random(&seed, 2))
                    saved(run, "'epoch': %d, 'resumable': %s", epoch,
                          test_random(&seed, 3) ? "true" : "false");
        }
        const char *before[ARRAY_LEN(budgets)];
        for (size_t i = 0; i < ARRAY_LEN(budgets); i++)
            before[i] = verdict(run, budgets[i]);
        const json_t *plan = deletable(run);
        deleted += json_array_size(plan);
        expect_status(ask(api, "POST /v1/cleanup {'deleted': %s}", test_text(plan)), 200);
        for (size_t i = 0; i < ARRAY_LEN(budgets); i++)
            assert_string_equal(verdict(run, budgets[i]), before[i]);
    }
    assert_true(deleted > 20);
}

TEST(nested_locations_are_guarded_and_counted_once)
{
    struct answer *run = experiment("'epochs': 10");
    const char *folder = fresh_uri();
    static const char format[] =
        "POST /v1/runs/%s/checkpoints {'epoch': %d, 'uri': '%s%s', 'bytes': %d, 'digest': '%d'}";
    expect_status(ask(api, format, id_in(run, "run"), 9, folder, "/9", 5, 9), 201);
    expect_status(ask(api, format, id_in(run, "run"), 10, folder, "", 10, 10), 201);
    expect(ask(api, "GET /v1/cleanup?under=%s", id_in(run, "run")), 200, "{'count': 0}");

    expect_status(invalidate(id_in(run, "run")), 201);
    struct answer *plan = expect(ask(api, "GET /v1/cleanup?under=%s", id_in(run, "run")), 200,
                                 "{'count': 2, 'bytes': 10}");
    expect(ask(api, "POST /v1/cleanup {'deleted': ['%s', '%s']}", text_at(plan, "/items/0/id"),
               text_at(plan, "/items/1/id")),
           200, "{'count': 2, 'bytes': 10}");
}

TEST(one_runs_plan_heeds_the_records_of_others_inside_and_above)
{
    static const char format[] =
        "POST /v1/runs/%s/checkpoints {'epoch': %d, 'uri': '%s/%s', 'digest': '%d'}";
    const char *const folders[] = {fresh_uri(),
                                   scope_format(test_scope(), "%s/%0500d", fresh_uri(), 0)};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        const char *ours = id_in(experiment("'epochs': 4, 'seed': %zu", i), "run");
        const char *theirs = id_in(experiment("'epochs': 9, 'lr': %zu", i), "run");
        expect_status(ask(api, format, ours, 1, folders[i], "a", 1), 201);
        expect_status(ask(api, format, ours, 2, folders[i], "b/c/d", 2), 201);
        const struct answer *alone =
            expect_status(ask(api, format, ours, 3, folders[i], "bc", 3), 201);
        expect_status(ask(api, format, theirs, 1, folders[i], "a/deep/inside", 4), 201);
        expect_status(ask(api, format, theirs, 2, folders[i], "b", 5), 201);
        expect_status(invalidate(ours), 201);
        assert_set(listed("id", "/v1/cleanup?under=%s", ours), text_at(alone, "/id"));
    }
}

TEST(a_runs_best_is_never_in_the_plan)
{
    struct answer *run = experiment("'epochs': 7");
    const char *worst = saved(run, "'epoch': 1, 'metrics': {'val/loss': 9, 'score': 5, 'n': 1}");
    saved(run, "'epoch': 2, 'metrics': {'val/loss': 0.6, 'score': 5, 'n': 1}");
    saved(run, "'epoch': 3, 'metrics': {'val/loss': 2, 'score': 1, 'n': 1}");
    saved(run, "'epoch': 4, 'metrics': {'val/loss': 2, 'score': 9, 'n': 1}");
    const char *chosen = saved(run, "'epoch': 5, 'best': true");
    const char *diverged = saved(run, "'epoch': 6, 'metrics': {'val/loss': NaN}");
    saved(run, "'epoch': 7, 'metrics': {'val/loss': 1.9, 'score': 5, 'n': 1}");
    assert_set(deletable(run), worst, diverged);

    expect(ask(api, "PATCH /v1/checkpoints/%s {'best': false}", chosen), 200, "{'best': false}");
    assert_set(deletable(run), worst, diverged, chosen);
}

TEST(each_set_of_inputs_keeps_its_own_checkpoints)
{
    struct answer *run = experiment("'epochs': 4");
    const char *spare = saved(run, "'epoch': 1, 'inputs': {'a': '1'}");
    saved(run, "'epoch': 2, 'inputs': {'a': '1'}");
    saved(run, "'epoch': 4, 'inputs': {'a': '2'}");
    saved(run, "'epoch': 4, 'inputs': {'a': '3'}");
    assert_set(deletable(run), spare);
}
