/* The record of every write, and following it. */
#include "api/fixture.h"

static const char *present(void)
{
    return text_at(ask(api, "GET /v1/events?order=newest&limit=1"), "/cursor");
}

/* Makes a call, and checks the actions that it leaves in the history, between spaces. */
static struct answer *leaving(const char *actions, const char *call)
{
    const char *cursor = present();
    struct answer *answer = ask(api, "%s", call);
    const struct answer *events = ask(server(0), "GET /v1/events?cursor=%s", cursor);
    struct buffer found = {.scope = test_scope()};
    for (size_t i = 0; i < count_at(events, "/items"); i++) {
        buffer_format(&found, "%s%s", i ? " " : "", text_at(events, "/items/%zu/action", i));
        assert_string_equal(text_at(events, "/items/%zu/author", i), "admin");
    }
    if (strcmp(buffer_text(&found), actions) != 0)
        fail_msg("%s gave %d and left \"%s\", not \"%s\"", call, answer->status, found.data,
                 actions);
    return answer;
}

#define LEAVING(actions, ...) leaving(actions, test_quoted(__VA_ARGS__))

TEST(each_write_leaves_its_event_and_a_retry_or_a_refusal_none)
{
    const char *request =
        test_quoted("POST /v1/experiments {%s, 'model': {'epochs': 2}}", corpus());
    struct answer *made =
        leaving("node.created node.created node.created node.created node.created", request);
    leaving("", request);
    const char *run = id_in(made, "run"), *uri = fresh_uri();
    const char *write =
        test_quoted("POST /v1/runs/%s/checkpoints {'uri': '%s', 'epoch':", run, uri);
    const char *id = text_at(LEAVING("node.created", "%s 1}", write), "/id");
    LEAVING("", "%s 1}", write);
    LEAVING("", "%s 3}", write);
    LEAVING("result.corrected", "PATCH /v1/checkpoints/%s {'bytes': 1}", id);
    const char *output =
        text_at(LEAVING("output.recorded result.overwritten",
                        "POST /v1/nodes/%s/outputs {'uri': '%s'}", id_in(made, "encoded"), uri),
                "/id");
    LEAVING("result.deleted", "POST /v1/cleanup {'deleted': ['%s']}", output);

    LEAVING("claim.taken", "POST /v1/nodes/%s/claims {'holder': 'a'}", run);
    LEAVING("", "POST /v1/nodes/%s/claims {'holder': 'b'}", run);
    const char *claim =
        text_at(LEAVING("claim.ended claim.taken", "POST /v1/nodes/%s/claims {'holder': 'a'}", run),
                "/claim/id");
    LEAVING("", "POST /v1/claims/%s/heartbeat", claim);
    LEAVING("claim.ended", "POST /v1/claims/%s/end {'outcome': 'failed'}", claim);
    const char *invalidation = text_at(
        LEAVING("invalidation.made", "POST /v1/nodes/%s/invalidate {'reason': 'r'}", run), "/id");

    const char *const repeatable[][2] = {
        {"invalidation.undone", test_quoted("POST /v1/invalidations/%s/undo", invalidation)},
        {"fingerprint.added", test_quoted("POST /v1/nodes/%s/fingerprints {'own': 'a'}", run)},
        {"name.set", test_quoted("PUT /v1/names/recorded {'id': '%s'}", run)},
        {"name.removed", "DELETE /v1/names/recorded"},
        {"node.annotated", test_quoted("PATCH /v1/nodes/%s {'add_tags': ['tag']}", run)},
        {"profile.stored", "PUT /v1/profiles/recorded {'extends': 'default'}"},
        {"token.made", "POST /v1/tokens {'name': 'recorded', 'role': 'reader'}"},
        {"token.revoked", "DELETE /v1/tokens/recorded"},
    };
    for (size_t i = 0; i < ARRAY_LEN(repeatable); i++) {
        leaving(repeatable[i][0], repeatable[i][1]);
        leaving("", repeatable[i][1]);
    }
    new_token("recorded", "reader");
    leaving("token.changed", "PATCH /v1/tokens/recorded {'expires_in': 60}");
}

TEST(a_models_history_takes_in_its_runs_and_checkpoints)
{
    struct answer *run = experiment("'epochs': 2");
    const char *model = id_in(run, "model"), *weights = saved(run, "'epoch': 1");
    saved(experiment("'epochs': 2, 'seed': 1"), "'epoch': 1");
    assert_json(listed("node", "/v1/events?node=%s&limit=1", model),
                test_quoted("['%s', '%s', '%s']", model, id_in(run, "run"), weights));
    assert_json(listed("kind", "/v1/events?node=%s&limit=2&order=newest", model),
                test_quoted("['checkpoint', 'run', 'model']"));
}

TEST(a_follower_waits_for_the_next_event)
{
    struct answer *run = experiment("'epochs': 2");
    const char *cursor = present();
    expect(ask(api, "GET /v1/events?cursor=%s&wait=0.1", cursor), 200,
           "{'items': [], 'cursor': '%s'}", cursor);
    struct answer *follower = ask_later(server(0), "GET /v1/events?cursor=%s&wait=60", cursor);
    assert_false(answer_arrives(follower, 0.3));
    const char *id = saved(run, "'epoch': 1");
    assert_true(answer_arrives(follower, 30));
    expect(follower, 200, "{'items': [{'node': '%s'}]}", id);
}

/* Reads a page on from `cursor`, adds its nodes to `seen`, and gives the cursor after it. */
static const char *follow(size_t reader, const char *cursor, json_t *seen)
{
    const struct answer *page = ask(server(reader), "GET /v1/events?cursor=%s&limit=1000", cursor);
    for (size_t i = 0; i < count_at(page, "/items"); i++)
        json_array_append(seen, json_at(page, "/items/%zu/node", i));
    return text_at(page, "/cursor");
}

TEST(a_follower_skips_nothing_while_several_servers_write)
{
    const char *start = present(), *cursor = start;
    json_t *seen = test_json("[]");
    struct answer *writes[300];
    for (size_t i = 0; i < ARRAY_LEN(writes); i++) {
        writes[i] =
            ask_later(server(i), "POST /v1/nodes {'kind': 'followed', 'config': {'n': %zu}}", i);
        if (i % 7 == 0)
            cursor = follow(i, cursor, seen);
    }
    for (size_t i = 0; i < ARRAY_LEN(writes); i++)
        expect_status(answer_await(writes[i]), 201);
    follow(0, cursor, seen);
    assert_int_equal(json_array_size(seen), ARRAY_LEN(writes));
    assert_true(json_equal(seen, listed("node", "/v1/events?cursor=%s&limit=1000", start)));
}
