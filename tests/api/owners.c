/* What one token may do to another's work, and each token's rate limit. */
#include "api/equivalences.h"

static struct test_service *as(const char *name, const char *role)
{
    return test_as(api, new_token(name, role));
}

static struct answer *launch(const struct test_service *who, const char *holder)
{
    return ask(who, "POST /v1/experiments {%s, 'model': {'epochs': 4}, 'claim': {'holder': '%s'}}",
               corpus(), holder);
}

static struct answer *record_as(const struct test_service *who, const struct answer *made,
                                const char *members)
{
    return ask(who, "POST /v1/runs/%s/checkpoints {'epoch': 1, %s}", id_in(made, "run"), members);
}

static const char *saved_by(const struct test_service *who, const struct answer *made,
                            const char *more)
{
    return text_at(
        expect_status(record_as(who, made, test_quoted("'uri': '%s', %s", fresh_uri(), more)), 201),
        "/id");
}

static struct answer *last_event(const char *node)
{
    return ask(api, "GET /v1/events?node=%s&order=newest&limit=1", node);
}

TEST(a_claim_belongs_to_its_token)
{
    const struct test_service *ann = as("claims-ann", "job"), *bob = as("claims-bob", "writer");
    struct answer *made = launch(ann, "gpu1");
    const char *claim = claim_in(made), *under = test_quoted("'claim': '%s'", claim);
    const char *id = saved_by(ann, made, under);

    const struct test_service *strangers[] = {bob, api};
    for (size_t i = 0; i < ARRAY_LEN(strangers); i++) {
        const struct test_service *who = strangers[i];
        expect(record_as(who, made, test_quoted("'uri': '/a', %s", under)), 403,
               "{'detail': '~claims-ann', 'pointer': '/claim'}");
        expect_status(ask(who, "POST /v1/claims/%s/heartbeat {'ttl': 0.001}", claim), 403);
        expect_status(
            ask(who, "POST /v1/claims/%s/provenance {'trackers': [{'name': 'a'}]}", claim), 403);
        expect_status(ask(who, "PATCH /v1/checkpoints/%s {'uri': '/b', %s}", id, under), 403);
        expect(launch(who, "gpu1"), 200, "{'next': {'action': 'wait', 'claim': null}}");
    }
    expect_status(ask(bob, "POST /v1/claims/%s/end {'outcome': 'failed'}", claim), 403);
    expect(ask(ann, "POST /v1/claims/%s/heartbeat", claim), 200, "{'live': true}");

    /* An admin can free a run whose job is stuck. */
    expect(end_claim(claim, "failed"), 200, "{'live': false}");
    assert_string_equal(text_at(launch(bob, "gpu1"), "/next/claim/author"), "claims-bob");
}

TEST(a_replaced_token_keeps_its_claims_and_records)
{
    const struct test_service *old = as("rotated", "job");
    struct answer *made = launch(old, "gpu1");
    const char *under = test_quoted("'claim': '%s'", claim_in(made));
    const char *id = saved_by(old, made, under);
    expect_status(ask(api, "DELETE /v1/tokens/rotated"), 200);

    const struct test_service *new = as("rotated", "job");
    expect(ask(new, "POST /v1/claims/%s/heartbeat", claim_in(made)), 200, "{'live': true}");
    expect_status(ask(old, "POST /v1/claims/%s/heartbeat", claim_in(made)), 401);
    saved_by(new, made, under);
    expect_status(ask(new, "PATCH /v1/checkpoints/%s {'bytes': 1}", id), 200);
}

TEST(only_its_author_or_an_admin_corrects_a_record_and_the_old_values_are_kept)
{
    static const char *const changes[] = {"'uri': '/elsewhere'",  "'metrics': {'loss': 0}",
                                          "'missing': true",      "'pinned': false",
                                          "'resumable': false",   "'budget_free': false",
                                          "'add_copies': ['/c']", "'best': true",
                                          "'layout': 'a'",        "'bytes': 1"};
    const struct test_service *ann = as("records-ann", "job"), *bob = as("records-bob", "writer");
    struct answer *made = experiment("'epochs': 4");
    const char *id = saved_by(ann, made, "'metrics': {'loss': 2, 'top1': 3}");
    const char *uri = text_at(ask(ann, "PATCH /v1/checkpoints/%s {'pinned': true}", id), "/uri");
    const char *before = checkpoint(id)->text;

    for (size_t i = 0; i < ARRAY_LEN(changes); i++)
        expect(ask(bob, "PATCH /v1/checkpoints/%s {%s}", id, changes[i]), 403,
               "{'detail': '~records-ann'}");
    expect_status(ask(bob, "POST /v1/checkpoints/%s/missing", id), 403);
    expect_status(ask(bob, "POST /v1/cleanup {'deleted': ['%s']}", id), 403);
    expect_status(record_as(bob, made, test_quoted("'uri': '%s', 'final': true", uri)), 403);
    expect_status(
        ask(bob, "PATCH /v1/models/%s/checkpoints {'budget_free': true}", id_in(made, "model")),
        403);
    expect(ask(bob, "POST /v1/moves {'from': '%s', 'to': '/m'}", uri), 200,
           "{'count': 0, 'others': 1}");
    assert_string_equal(checkpoint(id)->text, before);

    expect_status(ask(as("records-boss", "admin"),
                      "PATCH /v1/checkpoints/%s {'uri': '%s', 'metrics': {'loss': 1}}", id,
                      fresh_uri()),
                  200);
    assert_string_equal(test_text(json_at(last_event(id), "/items/0/detail/was/metrics")),
                        test_text(test_json("%s", test_quoted("{'loss': 2}"))));
    expect(last_event(id), 200,
           "{'items': [{'author': 'records-boss', 'detail': {'was': {'uri': '%s'}}}]}", uri);

    const char *output = text_at(
        ask(ann, "POST /v1/nodes/%s/outputs {'uri': '%s'}", id_in(made, "encoded"), fresh_uri()),
        "/id");
    expect_status(ask(bob, "PATCH /v1/outputs/%s {'missing': true}", output), 403);
    expect_status(ask(bob, "PATCH /v1/outputs/%s {'pinned': true}", output), 200);
    expect(ask(bob, "PATCH /v1/outputs/%s {'pinned': false}", output), 200, "{'pinned': false}");
}

TEST(a_models_correction_and_a_cleanup_plan_pass_over_the_records_of_others)
{
    const struct test_service *ann = as("models-ann", "writer"), *bob = as("models-bob", "writer");
    struct answer *made = experiment("'epochs': 4");
    const char *model = id_in(made, "model");
    const char *hers = saved_by(ann, made, "'budget_free': false"),
               *his = saved_by(bob, made, "'budget_free': false");
    expect(ask(ann, "PATCH /v1/models/%s/checkpoints {'budget_free': true}", model), 200,
           "{'count': 1, 'others': 1}");
    expect(checkpoint(his), 200, "{'budget_free': false}");
    expect(last_event(model), 200,
           "{'items': [{'detail': {'was': [{'budget_free': false, 'results': ['%s']}]}}]}", hers);

    test_sql(
        api->database,
        test_quoted("UPDATE result SET withheld = true WHERE code.hex(subject) = $$%s$$", model));
    expect(ask(ann, "PATCH /v1/models/%s/checkpoints {'withheld': false}", model), 200,
           "{'count': 1, 'others': 1}");
    expect_status(ask(ann, "PATCH /v1/models/%s/checkpoints {'withheld': false}", model), 403);

    expect_status(invalidate(model), 201);
    expect(ask(ann, "GET /v1/cleanup?under=%s", model), 200,
           "{'count': 1, 'items': [{'id': '%s'}]}", hers);
    expect(ask(api, "GET /v1/cleanup?under=%s", model), 200, "{'count': 2}");
}

TEST(names_tags_and_notes_belong_to_whoever_added_them)
{
    const struct test_service *ann = as("names-ann", "job"), *bob = as("names-bob", "writer");
    struct answer *made = experiment("'epochs': 4");
    const char *model = id_in(made, "model");
    expect_status(ask(ann, "PUT /v1/names/anns {'id': '%s'}", model), 201);
    expect_status(ask(bob, "PUT /v1/names/anns {'id': '%s'}", id_in(made, "run")), 403);
    expect_status(ask(bob, "DELETE /v1/names/anns"), 403);
    expect_status(ask(api, "DELETE /v1/names/anns"), 200);

    expect_status(ask(ann, "PATCH /v1/nodes/%s {'add_tags': ['a'], 'note': 'hers'}", model), 200);
    expect_status(ask(bob, "PATCH /v1/nodes/%s {'add_tags': ['a', 'b'], 'note': 'hers'}", model),
                  200);
    expect_status(ask(bob, "PATCH /v1/nodes/%s {'remove_tags': ['a']}", model), 403);
    expect_status(ask(bob, "PATCH /v1/nodes/%s {'note': ''}", model), 403);
    expect(ask(bob, "PATCH /v1/nodes/%s {'remove_tags': ['b']}", model), 200,
           "{'tags': ['a'], 'note': 'hers'}");
    expect_status(ask(ann, "PATCH /v1/nodes/%s {'note': 'new'}", model), 200);
    expect(last_event(model), 200, "{'items': [{'detail': {'was': {'note': 'hers'}}}]}");
}

TEST(only_its_author_or_an_admin_undoes_an_invalidation_or_an_equivalence)
{
    const struct test_service *bob = as("undoes-bob", "writer");
    struct answer *made = experiment("'epochs': 4"), *other = experiment("'epochs': 4, 'a': 1");
    const char *id = saved(made, "'epoch': 4"), *equivalence = equated(made, other, "");
    expect_status(ask(bob, "POST /v1/equivalences/%s/undo", equivalence), 403);
    expect_status(undo(equivalence), 200);

    /* The admin's is a second one, so that it outlasts the first. */
    const char *his = text_at(ask(bob, "POST /v1/nodes/%s/invalidate {'reason': 'a'}", id), "/id");
    const char *admins = text_at(expect_status(invalidate(id), 201), "/id");
    expect_status(ask(bob, "POST /v1/invalidations/%s/undo", admins), 403);
    expect_status(ask(bob, "POST /v1/invalidations/%s/undo", his), 200);
    expect(checkpoint(id), 200, "{'invalid': true}");
}

TEST(ending_the_claims_of_others_needs_a_confirmation)
{
    const struct test_service *ann = as("ending-ann", "writer");
    struct answer *made = launch(ann, "gpu1");
    const char *root = id_in(made, "corpus"), *model = id_in(made, "model");
    expect(
        ask(api, "GET /v1/nodes/%s/invalidate", root), 200,
        "{'other_claims': [{'id': '%s', 'holder': 'gpu1', 'author': 'ending-ann', 'model': '%s'}]}",
        claim_in(made), model);
    expect(ask(ann, "GET /v1/nodes/%s/invalidate", root), 200, "{'other_claims': []}");

    struct answer *refused = expect(invalidate(root), 409, "{'detail': '~on model %.12s'}", model);
    assert_contains(refused->text, "gpu1");
    expect_status(ask(ann, "POST /v1/claims/%s/heartbeat", claim_in(made)), 200);
    expect(ask(api, "POST /v1/nodes/%s/invalidate {'reason': 'a', 'end_claims': true}", root), 201,
           "{'counts': {'claims': 1}}");

    launch(ann, "gpu1");
    expect(ask(ann, "POST /v1/nodes/%s/invalidate {'reason': 'b'}", root), 201,
           "{'counts': {'claims': 1}}");
}

TEST(a_token_past_its_rate_limit_is_told_to_wait_but_keeps_its_claims)
{
    const char *busy = new_token("busy", "job"), *quiet = new_token("quiet", "job");
    const char *claim = claim_in(launch(test_as(api, busy), "gpu1"));
    struct test_service *strict = test_serve_with(api->database, WORDS("--rate-limit", "1"));

    struct answer *answer;
    size_t calls = 0;
    do
        answer = ask(test_as(strict, busy), "GET /v1/whoami");
    while (answer->status == 200 && ++calls < 1000);
    assert_true(calls >= 9);
    expect(answer, 429, "{'detail': '~busy'}");
    assert_string_equal(answer_header(answer, "retry-after"), "1");

    for (size_t i = 0; i < 20; i++) {
        expect_status(ask(test_as(strict, busy), "POST /v1/claims/%s/heartbeat", claim), 200);
        expect_status(ask(strict, "GET /v1/whoami"), 200);
    }
    expect_status(ask(test_as(strict, quiet), "GET /v1/whoami"), 200);
    /* The command line waits for its turn, even past its timeout. */
    assert_exit(test_cli(test_as(strict, busy), WORDS("whoami", "--timeout", "0.9")), 0);
    test_stop(strict);
}
