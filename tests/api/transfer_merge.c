/* Merging two registries that disagree. */
#include "api/transfer.h"

TEST(an_invalidation_covers_what_the_other_registry_made)
{
    begin();
    const struct answer *made = experiment("'epochs': 9");
    expect_status(invalidate(id_in(made, "encoded")), 201);
    const struct answer *rebuild = claimed("ours", "'epochs': 9");
    const char *rebuilt = saved(rebuild, "'epoch': 1");

    api = there;
    const struct answer *theirs = claimed("theirs", "'epochs': 8");
    const char *unaware = saved(theirs, "'epoch': 5");
    fresh_corpus();
    const char *tuned = saved(fine_tune(unaware, "'epochs': 1"), "'epoch': 1");

    const char *ours_before = exported(here, NULL);
    expect(merge(there, here), 200,
           "{'differed': 1, 'differences': [{'detail': '~ended as invalidated'}]}");
    expect_status(import_body(there, "", ours_before), 200);
    for (int side = 0; side < 2; side++) {
        api = side ? here : there;
        expect(checkpoint(unaware), 200, "{'invalid': true}");
        expect(checkpoint(tuned), 200, "{'invalid': true}");
        expect(checkpoint(rebuilt), 200, "{'invalid': false}");
        expect_status(heartbeat(claim_in(theirs)), 409);
        expect_status(heartbeat(claim_in(rebuild)), 200);
        assert_sound(api);
    }
}

TEST(an_undo_does_not_cross)
{
    begin();
    const struct answer *made = experiment("'epochs': 9");
    const char *shared = saved(made, "'epoch': 1");
    const char *invalidation = text_at(invalidate(id_in(made, "run")), "/id");
    api = there;
    const char *theirs = saved(experiment("'epochs': 9"), "'epoch': 2");
    merge(here, there);
    expect_status(ask(here, "POST /v1/invalidations/%s/undo", invalidation), 200);

    expect(merge(here, there), 200, "{'differences': [{'detail': '~stays in force'}]}");
    expect(checkpoint(shared), 200, "{'invalid': true}");
    api = here;
    expect(merge(there, here), 200,
           "{'differences': [{'detail': '~stays undone'}, {'detail': '~as missing'}]}");
    expect(checkpoint(theirs), 200, "{'missing': true}");
    expect_offer(resume(made, "epochs=9"), "resume", shared);
}

TEST(two_records_at_one_location_are_both_in_doubt)
{
    begin();
    const struct answer *made = experiment("'epochs': 9");
    const char *clash = saved_at(made, 1, "'uri': '/clash'");
    const char *twin = saved_at(made, 2, "'uri': '/twin', 'digest': 'same'");
    const char *stale = saved_at(made, 3, "'uri': '/reused'");
    api = there;
    const struct answer *other = experiment("'epochs': 9, 'lr': 2");
    const char *their_clash = saved_at(other, 1, "'uri': 'file:///clash/'");
    const char *their_twin = saved_at(other, 2, "'uri': '/twin', 'digest': 'same'");
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': true}",
                      saved_at(other, 3, "'uri': '/reused'")),
                  200);

    const char *ours_before = exported(here, NULL);
    expect(merge(there, here), 200, "{'differed': 2}");
    expect(import_body(there, "", ours_before), 200, "{'differed': 2}");
    for (int side = 0; side < 2; side++) {
        api = side ? here : there;
        for (const char *const *id = WORDS(clash, their_clash, stale); *id; id++)
            expect(checkpoint(*id), 200, "{'missing': true}");
        expect_offer(resume(made, "epochs=9"), "resume", twin);
        expect_offer(resume(other, "epochs=9"), "resume", their_twin);
    }
}

TEST(what_one_registry_has_settled_at_a_location_stays_so)
{
    begin();
    const struct answer *made = experiment("'epochs': 9");
    const char *older = saved_at(made, 1, "'uri': '/last'");
    merge(here, there);
    const char *newer = saved_at(made, 2, "'uri': '/last'");
    expect(merge(here, there), 200, "{'changed': 1, 'differed': 0}");
    expect_offer(ask(there, "GET /v1/models/%s/resume?epochs=9", id_in(made, "model")), "resume",
                 newer);

    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'missing': false}", older), 200);
    empty(there);
    expect(merge(here, there), 200, "{'differed': 0}");
    assert_string_equal(exported(there, NULL), exported(here, NULL));
}

TEST(marks_that_differ_make_nothing_usable)
{
    begin();
    const struct answer *made = experiment("'epochs': 9");
    const char *a = saved(made, "'epoch': 1"), *b = saved(made, "'epoch': 2"),
               *c = saved_at(made, 3, "'uri': '/c'");
    merge(here, there);
    expect_status(ask(here, "PATCH /v1/checkpoints/%s {'missing': true, 'metrics': {'x': 1}}", a),
                  200);
    expect_status(
        ask(there, "PATCH /v1/checkpoints/%s {'pinned': true, 'metrics': {'x': 2, 'y': 3}}", a),
        200);
    expect_status(ask(there, "PATCH /v1/checkpoints/%s {'resumable': false}", b), 200);
    expect_status(ask(there, "PATCH /v1/checkpoints/%s {'uri': '/moved'}", c), 200);
    const char *overwritten = saved_at(made, 4, "'uri': '/moved'");

    expect(merge(there, here), 200, "{'changed': 2, 'differences': [{'detail': '~stays at /c'}]}");
    expect(checkpoint(a), 200, "{'missing': true, 'pinned': true, 'metrics': {'x': 1, 'y': 3}}");
    expect(checkpoint(b), 200, "{'resumable': false}");
    expect(checkpoint(overwritten), 200, "{'missing': true}");
}

TEST(claims_names_and_notes_that_are_here_stay)
{
    begin();
    struct answer *made[2] = {0};
    for (int side = 0; side < 2; side++) {
        api = side ? here : there;
        made[side] = claimed(side ? "ours" : "theirs", "'epochs': 9");
        expect_status(
            ask(api, "PUT /v1/names/best {'id': '%s'}", id_in(made[side], side ? "run" : "model")),
            201);
        expect_status(ask(api, "PATCH /v1/nodes/%s {'note': 'n%d', 'add_tags': ['t%d']}",
                          id_in(made[side], "run"), side, side),
                      200);
    }
    const struct test_process *process = import_file(here, exported(there, NULL));
    assert_contains(process->err, "ended as taken_over");
    assert_contains(process->err, "the name best stays");
    assert_contains(process->out, "differed on 3");
    expect(ask(api, "GET /v1/nodes/best"), 200,
           "{'kind': 'run', 'note': 'n1', 'tags': ['t0', 't1']}");
    expect_status(heartbeat(claim_in(made[0])), 409);
    expect_status(heartbeat(claim_in(made[1])), 200);

    merge(here, there);
    expect_status(ask(there, "POST /v1/claims/%s/heartbeat", claim_in(made[0])), 409);
    assert_sound(there);
}

TEST(a_profile_must_have_the_same_rules_or_have_gained_harmless_ones)
{
    begin();
    expect_status(put_profile("team", "'clear': ['/a']"), 201);
    experiment_with("'profile': 'team'", "'epochs': 1, 'b': 1");
    const char *text = exported(here, NULL);
    static const char *const cases[][2] = {
        {"'clear': ['/z']", "taken by other rules"},
        {"'defaults': {'/a': 1}", "taken by other rules"},
        {"'clear': ['/a'], 'schedule': [{'fields': '/b', 'keep': 0}]", "other schedule rules"},
        {"'clear': ['/a'], 'defaults': {'/b': 1}", "line 6: the profile"},
        {"'clear': ['/a'], 'defaults': {'/b': 2}", NULL},
    };
    api = there;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        empty(there);
        expect_status(put_profile("team", cases[i][0]), 201);
        expect(import_body(there, "", text), cases[i][1] ? 409 : 200,
               cases[i][1] ? "{'detail': '~%s'}" : "{'differed': 0%s}",
               cases[i][1] ? cases[i][1] : "");
    }
    expect(import_body(here, "", exported(there, NULL)), 409, "{'detail': '~store that first'}");
}

TEST(a_copy_knows_how_each_result_was_made)
{
    begin();
    struct answer *first = experiment("'epochs': 2");
    saved(first, "'epoch': 2, 'inputs': {'a': '1'}, 'budget_free': true, 'basis': 'code', "
                 "'decay': {'fraction': 0}, 'resume': 'random', 'best': true");
    struct answer *held = experiment_with("'inputs': {'a': '1'}, 'claim': {'holder': 'a', "
                                          "'budget_free': true, 'decay': {'steps': 3}}",
                                          "'epochs': 9");
    const char *pending = saved(held, "'epoch': 3, 'intermediate': true");
    saved(held, "'epoch': 4, 'final': true, 'budget_free': false, 'budget_use': 'a.py:1', "
                "'inputs': {'b': '2'}");

    merge(here, there);
    const char *list = test_quoted("GET /v1/models/%s/checkpoints", id_in(held, "model"));
    assert_true(json_equal(ask(here, "%s", list)->json, ask(there, "%s", list)->json));
    api = there;
    expect(record(held, "'epoch': 5"), 201,
           "{'pending': true, 'exact': false, 'decay': {'steps': 3}}");

    /* Reported inputs cross, and of two statements on the budget the more cautious stands. */
    expect_status(ask(here, "POST /v1/claims/%s/heartbeat {'inputs': {'c': '3'}}", claim_in(held)),
                  200);
    expect_status(ask(there, "PATCH /v1/checkpoints/%s {'budget_free': false}", pending), 200);
    merge(here, there);
    expect(checkpoint(pending), 200,
           "{'pending': false, 'inputs': {'a': '1', 'c': '3'}, 'budget_free': false}");
    assert_sound(there);

    const char *text = exported(here, NULL);
    expect(import_body(there, "", replaced(text, "'b':'2'", "'b':'3'")), 400,
           "{'detail': '~not that of its digests'}");
    test_sql(there->database, "UPDATE input_set SET digests = '{}'");
    assert_contains(test_cli(there, WORDS("verify"))->out,
                    "the set of inputs does not have this ID");
    test_sql(there->database, "DELETE FROM input_set");
    assert_contains(test_cli(there, WORDS("verify"))->out, "its set of inputs is missing");
}
