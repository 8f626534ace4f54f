/* Replaying journals. The launchers' side is in clients/python/tests/test_outages.py. */
#include "api/fixture.h"

#include "base/digest.h"

static const char *new_id(void)
{
    const struct id id = id_random();
    return test_quoted("%s", id_hex(&id).text);
}

static const char *record_entry(const char *id, const char *uri, const char *members)
{
    return test_quoted("{'id': '%s', 'type': 'record', 'body': {'uri': '%s', 'inputs': {}, %s}}",
                       id, uri, members);
}

static struct answer *sync_offline(const struct answer *run, const char *launch, const char *entry)
{
    return ask(api,
               "POST /v1/nodes/%s/journal {'claim': '%s', 'launch': {'holder': 'node'%s}, "
               "'entries': [%s]}",
               id_in(run, "run"), new_id(), launch, entry);
}

static const char *since_now(void)
{
    clock_sleep(0.002); /* The clock is shown to the millisecond. */
    return test_quoted(", 'since': '%s'", text_at(ask(api, "GET /v1/clock"), "/now"));
}

TEST(an_offline_attempt_leaves_the_holder_and_its_records_elsewhere_alone)
{
    const struct answer *run = claimed("a", "'epochs': 10");
    const char *theirs = saved(run, "'epoch': 1"), *id = new_id();
    struct answer *receipt = sync_offline(run, "", record_entry(id, fresh_uri(), "'epoch': 2"));
    expect(receipt, 200, "{'separate': true, 'invalidation': null}");
    expect(checkpoint(id), 200, "{'missing': false, 'claim': '%s'}", text_at(receipt, "/attempt"));
    expect(checkpoint(theirs), 200, "{'missing': false}");
    expect(heartbeat(claim_in(run)), 200, "{'live': true, 'separate': false}");
    expect_status(heartbeat(text_at(receipt, "/attempt")), 409);
    expect_status(ask(api, "POST /v1/runs/%s/checkpoints {'uri': '%s', 'epoch': 3, 'claim': '%s'}",
                      id_in(run, "run"), fresh_uri(), text_at(receipt, "/attempt")),
                  409);
}

TEST(two_offline_attempts_at_one_location_are_both_in_doubt)
{
    const char *uri = fresh_uri(), *first = new_id(), *second = new_id();
    sync_offline(experiment("'epochs': 1, 'lr': 1"), "", record_entry(first, uri, "'epoch': 1"));
    sync_offline(experiment("'epochs': 1, 'lr': 2"), "", record_entry(second, uri, "'epoch': 1"));
    expect(checkpoint(first), 200, "{'missing': true}");
    expect(checkpoint(second), 200, "{'missing': true}");
}

static void expect_missing(const char *id, bool is_missing)
{
    expect(checkpoint(id), 200, "{'missing': %s}", is_missing ? "true" : "false");
}

TEST(a_path_that_a_journal_has_written_over_serves_only_what_is_known_to_lie_there)
{
    static const struct {
        const char *theirs, *ours;
        bool is_launched_after, is_theirs_lost, is_ours_lost;
    } cases[] = {
        {"", "", false, true, true},
        {"", "", true, true, false},
        {", 'digest': 'a'", ", 'digest': 'b'", false, true, true},
        {", 'digest': 'a'", ", 'digest': 'a'", false, false, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        fresh_corpus();
        const struct answer *online = experiment("'epochs': 1, 'lr': 1");
        const char *uri = fresh_uri(), *ours = new_id(), *since = since_now();
        const char *theirs = saved(online, "'epoch': 1, 'uri': '%s'%s", uri, cases[i].theirs);
        sync_offline(experiment("'epochs': 1, 'lr': 2"),
                     cases[i].is_launched_after ? since_now() : since,
                     record_entry(ours, uri, test_quoted("'epoch': 1%s", cases[i].ours)));
        expect_missing(theirs, cases[i].is_theirs_lost);
        expect_missing(ours, cases[i].is_ours_lost);
        expect(resume(online, "epochs=1"), 200, "{'action': '%s'}",
               cases[i].is_theirs_lost ? "start" : "done");
    }
}

static const char *two_epochs(const char *uri, const char *last)
{
    return test_quoted("%s, %s", record_entry(new_id(), uri, "'epoch': 1"),
                       record_entry(last, uri, "'epoch': 2"));
}

TEST(the_doubt_about_a_path_holds_for_all_that_may_have_been_written_before)
{
    const char *uri = fresh_uri(), *first = new_id(), *second = new_id();
    const char *theirs = saved(experiment("'epochs': 2, 'lr': 1"), "'epoch': 2, 'uri': '%s'", uri);
    expect_status(ask(api, "PATCH /v1/checkpoints/%s {'add_copies': ['%s']}", theirs, fresh_uri()),
                  200);
    sync_offline(experiment("'epochs': 2, 'lr': 2"), "", two_epochs(uri, first));
    sync_offline(experiment("'epochs': 2, 'lr': 3"), "", two_epochs(uri, second));
    expect(checkpoint(theirs), 200, "{'missing': false, 'copies': []}");
    assert_string_not_equal(text_at(checkpoint(theirs), "/uri"), uri);
    expect_missing(first, true);
    expect_missing(second, true);
}

TEST(offline_attempts_that_resume_each_other_may_keep_to_one_path)
{
    const struct answer *run = experiment("'epochs': 10");
    const char *uri = fresh_uri(), *from = "", *id = NULL;
    for (int epoch = 1; epoch <= 3; epoch++) {
        id = new_id();
        sync_offline(run, from, record_entry(id, uri, test_quoted("'epoch': %d", epoch)));
        from = test_quoted(", 'from': '%s'", id);
    }
    expect_missing(id, false);
}

static struct answer *sync_claim(const struct answer *run, const char *entries)
{
    return expect_status(ask(api, "POST /v1/nodes/%s/journal {'claim': '%s', 'entries': [%s]}",
                             id_in(run, "run"), claim_in(run), entries),
                         200);
}

TEST(a_late_journal_does_not_take_back_a_path_that_another_run_has_used_since)
{
    for (int is_lost = 0; is_lost < 2; is_lost++) {
        fresh_corpus();
        const struct answer *run = claimed("a", "'epochs': 2, 'lr': 1");
        const char *uri = fresh_uri(), *ours = new_id();
        const char *theirs =
            saved(experiment("'epochs': 2, 'lr': 2"), "'epoch': 2, 'uri': '%s'", uri);
        if (is_lost)
            end_claim(claim_in(run), "failed");
        sync_claim(run, two_epochs(uri, ours));
        expect_missing(theirs, true);
        expect_missing(ours, true);
    }
}

TEST(a_journal_is_not_blocked_by_an_attempt_that_has_taken_its_id)
{
    const struct answer *run = claimed("a", "'epochs': 2");
    const char *id = new_id();
    const char *taken = test_sql(
        api->database,
        test_quoted("SELECT encode(sha256(decode($$%s$$, $$hex$$)), $$hex$$)", claim_in(run)));
    expect_status(ask(test_as(api, new_token("journal-bob", "job")),
                      "POST /v1/nodes/%s/journal {'claim': '%s', 'launch': {'holder': 'b'}, "
                      "'entries': []}",
                      id_in(run, "run"), taken),
                  200);
    end_claim(claim_in(run), "failed");
    const char *entry = record_entry(id, fresh_uri(), "'epoch': 1");
    const char *attempt = text_at(sync_claim(run, entry), "/attempt");
    assert_string_not_equal(attempt, taken);
    expect(sync_claim(run, entry), 200, "{'attempt': '%s', 'separate': true}", attempt);
    expect(checkpoint(id), 200, "{'claim': '%s'}", attempt);
}

TEST(a_correction_that_its_token_may_not_make_holds_up_no_record_of_a_journal)
{
    const struct test_service *ann = test_as(api, new_token("journal-ann", "job"));
    const struct answer *run = experiment("'epochs': 4");
    const char *theirs = saved(run, "'epoch': 1"), *ours = new_id();
    struct answer *receipt =
        ask(ann,
            "POST /v1/nodes/%s/journal {'claim': '%s', 'launch': {'holder': 'b'}, 'entries': ["
            "{'id': '%s', 'type': 'correction', 'of': '%s', 'body': {'missing': true}}, %s]}",
            id_in(run, "run"), new_id(), new_id(), theirs,
            record_entry(ours, fresh_uri(), "'epoch': 2"));
    expect(receipt, 200, "{'entries': [{'refusal': '~belongs to the token'}, {'refusal': null}]}");
    expect_missing(theirs, false);
    expect_missing(ours, false);
}

TEST(what_an_offline_attempt_resumed_from_passes_on_its_invalidation)
{
    const struct answer *run = experiment("'epochs': 10");
    const char *first = new_id(), *second = new_id(), *third = new_id();
    const char *from = test_quoted(", 'from': '%s'", first);
    expect_status(sync_offline(run, from, record_entry(second, fresh_uri(), "'epoch': 2")), 409);

    sync_offline(run, "", record_entry(first, fresh_uri(), "'epoch': 1"));
    const char *invalidation = text_at(invalidate(id_in(run, "model")), "/id");
    sync_offline(run, test_quoted("%s%s", from, since_now()),
                 record_entry(second, fresh_uri(), "'epoch': 2"));
    sync_offline(run, since_now(), record_entry(third, fresh_uri(), "'epoch': 1"));
    expect(checkpoint(second), 200, "{'invalid': true}");
    expect(checkpoint(third), 200, "{'invalid': false}");

    expect_status(ask(api, "POST /v1/invalidations/%s/undo", invalidation), 200);
    expect(checkpoint(second), 200, "{'invalid': false}");
}

TEST(a_journal_that_is_bad_as_a_whole_is_refused)
{
    const struct answer *run = claimed("a", "'epochs': 10");
    expect_refusal(ask(api, "POST /v1/nodes/%s/journal {'claim': '" UNKNOWN_ID "', 'entries': []}",
                       id_in(run, "run")),
                   "/claim");
    expect_refusal(sync_offline(run, ", 'since': 'yesterday'", ""), "/launch/since");
    expect_refusal(sync_offline(run, "", "{'id': '" UNKNOWN_ID "', 'type': 'x', 'body': {}}"),
                   "/entries/0/type");
    expect_status(ask(api,
                      "POST /v1/nodes/%s/journal {'claim': '%s', 'launch': {'holder': 'b'}, "
                      "'entries': []}",
                      id_in(run, "run"), claim_in(run)),
                  409);
}
