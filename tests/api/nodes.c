/* Nodes of any kind, their lineage, and paging. */
#include "api/fixture.h"

static const char *node_below(const char *kind, int number, const char *parents)
{
    return text_at(ask(api, "POST /v1/nodes {'kind': '%s', 'config': {'n': %d}, 'parents': {%s}}",
                       kind, number, parents),
                   "/id");
}

TEST(a_node_shows_what_was_hashed_and_what_was_first_taken)
{
    struct answer *run =
        experiment("'epochs': 10, 'output_dir': '/first', 'lr': 1e-7, 'clip': NaN, "
                   "'seed': 9007199254740993, 'text': 'a\\u0000b'");
    experiment("'epochs': 20, 'output_dir': '/second', 'lr': 0.0000001, 'clip': 'NaN', "
               "'seed': 9007199254740993, 'text': 'a\\u0000b'");
    struct answer *node = ask(api, "GET /v1/nodes/%s", id_in(run, "model"));
    expect(node, 200,
           "{'kind': 'model', 'rules': 'default', 'parents': {'encoded': '%s'}, 'author': 'admin', "
           "'taken': {'/epochs': 10, '/output_dir': '/first'}, 'facets': null, 'fingerprints': {}}",
           id_in(run, "encoded"));
    assert_contains(node->text, test_quoted("{'clip':'NaN','lr':1e-7,'seed':'9007199254740993',"
                                            "'text':'a\\u0000b'}"));
}

TEST(a_node_of_your_own_kind_is_made_once)
{
    const char *model = id_in(experiment("'epochs': 1"), "model");
    const char *members = test_quoted(
        "'kind': 'sampler', 'config': {'temperature': 0.7}, 'parents': {'model': '%s'}", model);
    struct answer *made = expect(ask(api, "POST /v1/nodes {%s}", members), 201, "{%s}", members);
    expect(ask(server(0), "POST /v1/nodes {%s}", members), 200, "%s", made->text);
    expect(ask(api, "GET /v1/nodes/%s/preimage", text_at(made, "/id")), 200, "{%s}", members);

    expect_refusal(ask(api, "POST /v1/nodes {'kind': 'model', 'config': {}}"), "/kind");
    expect_refusal(ask(api, "POST /v1/nodes {'kind': 'checkpoint', 'config': {}}"), "/kind");
    expect_refusal(ask(api, "POST /v1/nodes {'kind': 'sampler', 'config': []}"), "/config");
    expect_refusal(ask(api, "POST /v1/nodes {'kind': 'sampler'}"), "/config");
    expect_refusal(ask(api,
                       "POST /v1/nodes {'kind': 'sampler', 'config': {}, 'parents': "
                       "{'good': '%s', 'a/b': '" UNKNOWN_ID "'}}",
                       model),
                   "/parents/a~1b");
}

TEST(lineage_is_followed_both_ways_by_kind_and_depth)
{
    struct answer *base = experiment("'epochs': 1");
    const char *weights = saved(base, "'epoch': 1");
    struct answer *tuned = fine_tune(weights, "'epochs': 1, 'lr': 0.1");
    const char *first = id_in(base, "model"), *second = id_in(tuned, "model");
    const char *mixture =
        node_below("mixture", 0, test_quoted("'a': '%s', 'b': '%s'", first, second));

    assert_set(listed("kind", "/v1/nodes/%s/ancestors?limit=2", mixture), "corpus", "preprocessed",
               "encoded", "model", "run", "checkpoint", "model");
    assert_set(listed("id", "/v1/nodes/%s/ancestors?depth=1", second), id_in(base, "encoded"),
               weights);
    assert_set(listed("id", "/v1/nodes/%s/ancestors?kind=model", second), first);
    assert_set(listed("id", "/v1/nodes/%s/descendants?limit=2", first), id_in(base, "run"), weights,
               second, id_in(tuned, "run"), mixture);
    assert_set(listed("id", "/v1/nodes/%s/descendants?depth=2", first), id_in(base, "run"), weights,
               mixture);
    assert_set(listed("id", "/v1/nodes/%s/descendants?kind=model&depth=3", first), second);
    assert_json(listed("id", "/v1/nodes/%s/descendants", mixture), "[]");
}

TEST(a_ladder_of_diamonds_is_walked_once)
{
    const char *top = id_in(experiment("'epochs': 1"), "run"), *left = top, *right = top;
    for (int rung = 0; rung < 40; rung++) {
        const char *parents = test_quoted("'left': '%s', 'right': '%s'", left, right);
        left = node_below("rung", 0, parents);
        right = node_below("rung", 1, parents);
    }
    assert_int_equal(json_array_size(listed("id", "/v1/nodes/%s/descendants", top)), 80);
    assert_int_equal(json_array_size(listed("id", "/v1/nodes/%s/ancestors?kind=rung", left)), 78);
    expect_status(invalidate(top), 201);
}

TEST(pages_come_oldest_first_and_miss_nothing)
{
    json_t *ids = test_json("[]");
    for (int i = 0; i < 105; i++)
        json_array_append_new(ids, json_string(node_below("paged", i, "")));
    struct answer *page = ask(api, "GET /v1/nodes?kind=paged");
    assert_int_equal(count_at(page, "/items"), 100);
    assert_true(json_equal(listed("id", "/v1/nodes?kind=paged&limit=7"), ids));
    expect(ask(api, "GET /v1/nodes?kind=paged&limit=105"), 200, "{'next': null}");

    const char *late = node_below("paged", 105, "");
    page = ask(server(0), "GET /v1/nodes?kind=paged&cursor=%s", text_at(page, "/next"));
    assert_string_equal(text_at(expect(page, 200, "{'next': null}"), "/items/5/id"), late);
}

TEST(a_unique_prefix_stands_for_an_id)
{
    struct answer *run = claimed("a", "'epochs': 2");
    const char *id = saved(run, "'epoch': 1");
    expect(ask(api, "GET /v1/nodes/%.11s", id_in(run, "run")), 200, "{'id': '%s'}",
           id_in(run, "run"));
    expect(ask(api, "GET /v1/checkpoints/%.12s", id), 200, "{'id': '%s'}", id);
    expect(ask(api, "POST /v1/claims/%.12s/heartbeat", claim_in(run)), 200, "{'id': '%s'}",
           claim_in(run));
    expect_offer(ask(api, "GET /v1/models/%.12s/resume?epochs=1", id_in(run, "model")), "done", id);

    /* These two were searched for: their IDs share eight digits. */
    const char *one = node_below("twin", 38061, ""), *other = node_below("twin", 54655, "");
    assert_memory_equal(one, other, 8);
    expect_status(ask(api, "GET /v1/nodes/%.8s", one), 400);
    expect_status(invalidate(test_quoted("%.8s", one)), 400);
    expect(ask(api, "GET /v1/nodes/%.9s", other), 200, "{'id': '%s'}", other);
}

TEST(an_unknown_id_in_a_url_is_not_found)
{
    static const char *const calls[][2] = {
        {"GET /v1/nodes", ""},
        {"GET /v1/nodes", "/preimage"},
        {"GET /v1/nodes", "/ancestors"},
        {"GET /v1/nodes", "/descendants"},
        {"GET /v1/nodes", "/outputs"},
        {"GET /v1/nodes", "/invalidate"},
        {"POST /v1/nodes", "/invalidate {'reason': 'r'}"},
        {"POST /v1/nodes", "/outputs {'uri': '/a'}"},
        {"POST /v1/nodes", "/claims {'holder': 'a'}"},
        {"POST /v1/nodes", "/fingerprints {'clgen': 'a'}"},
        {"GET /v1/models", "/resume?epochs=1"},
        {"GET /v1/models", "/checkpoints"},
        {"GET /v1/runs", "/checkpoints"},
        {"POST /v1/runs", "/checkpoints {'epoch': 1, 'uri': '/a'}"},
        {"GET /v1/checkpoints", ""},
        {"PATCH /v1/checkpoints", " {'pinned': true}"},
        {"POST /v1/checkpoints", "/missing {}"},
        {"GET /v1/outputs", ""},
        {"PATCH /v1/outputs", " {'pinned': true}"},
        {"GET /v1/claims", ""},
        {"POST /v1/claims", "/heartbeat"},
        {"POST /v1/claims", "/end {'outcome': 'failed'}"},
        {"POST /v1/invalidations", "/undo"},
        {"GET /v1/profiles", ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
        expect_status(ask(api, "%s/" UNKNOWN_ID "%s", calls[i][0], calls[i][1]), 404);
        expect_status(ask(api, "%s/0123456789abc%s", calls[i][0], calls[i][1]), 404);
    }
    struct answer *run = experiment("'epochs': 1");
    expect_status(ask(api, "GET /v1/models/%s/resume?epochs=1", id_in(run, "run")), 404);
    expect_status(checkpoint(id_in(run, "run")), 404);
}
