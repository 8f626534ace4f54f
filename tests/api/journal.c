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

TEST(an_offline_attempt_leaves_the_holder_and_its_records_alone)
{
    const struct answer *run = claimed("a", "'epochs': 10");
    const char *theirs = saved(run, "'epoch': 1"), *id = new_id();
    const char *uri = text_at(checkpoint(theirs), "/uri");
    struct answer *receipt = sync_offline(run, "", record_entry(id, uri, "'epoch': 2"));
    expect(receipt, 200, "{'separate': true, 'invalidation': null}");
    expect(checkpoint(id), 200, "{'missing': true, 'claim': '%s'}", text_at(receipt, "/attempt"));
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
