/* The golden vectors, and real configs, over HTTP. */
#include "api/fixture.h"

#include "base/digest.h"

static void check_id_vector(const json_t *vector, const char *path)
{
    struct answer *answer =
        answer_await(post_later(path, NULL, tree_bytes(json_object_get(vector, "request"))));
    if (json_object_get(vector, "refused"))
        expect_status(answer, 400);
    else
        expect(answer, answer->status == 201 ? 201 : 200, "{'ids': %s, 'budget': %s}",
               test_text(json_object_get(vector, "ids")),
               test_text(json_object_get(vector, "budget")));
}

TEST(the_id_vectors_hold)
{
    const json_t *vectors = test_json_lines(test_source("tests/vectors/ids.jsonl"));
    size_t i;
    json_t *vector, *preimage;
    const char *kind;
    json_array_foreach (vectors, i, vector) {
        check_id_vector(vector, "/v1/ids");
        check_id_vector(vector, "/v1/experiments");
        json_object_foreach (json_object_get(vector, "preimages"), kind, preimage) {
            if (!json_is_string(preimage))
                continue;
            const struct id id = id_of(tree_bytes(preimage));
            assert_string_equal(ask(api, "GET /v1/nodes/%s/preimage", id_hex(&id).text)->text,
                                json_string_value(preimage));
        }
    }
}

TEST(the_schedule_vectors_hold)
{
    const json_t *vectors = test_json_lines(test_source("tests/vectors/schedules.jsonl"));
    size_t i;
    json_t *vector;
    json_array_foreach (vectors, i, vector) {
        const char *members = test_text(json_object_get(vector, "model")) + 1;
        struct answer *ten = experiment("'epochs': 10, %.*s", (int)strlen(members) - 1, members);
        const char *last = saved(ten, "'epoch': 10, 'step': 80");
        expect_offer(resume(ten, "epochs=10"), "done", last);
        if (json_is_true(json_object_get(vector, "shares")))
            expect_offer(resume(ten, "epochs=20"), "resume", last);
        else
            expect_start(resume(ten, "epochs=20"));
    }
}

static struct answer *under_transformers(const json_t *model)
{
    const char *members = test_text(model) + 1;
    return experiment_with("'profile': 'transformers'", "%.*s", (int)strlen(members) - 1, members);
}

/* Reports each offer missing in turn, so that every checkpoint that could be offered is. */
static void check_reuse_vector(const json_t *vector)
{
    const struct answer *trained = under_transformers(json_object_get(vector, "trained"));
    json_t *identical = scope_json(test_scope(), json_object()), *point;
    const char *best = NULL;
    size_t i;
    json_array_foreach (json_object_get(vector, "checkpoints"), i, point) {
        const char *id =
            saved(trained, "'epoch': %s, 'step': %s", test_text(json_object_get(point, "epoch")),
                  test_text(json_object_get(point, "step")));
        if (json_is_true(json_object_get(point, "identical")))
            json_object_set(identical, best = id, point);
    }

    const struct answer *wanted = under_transformers(json_object_get(vector, "wanted"));
    const json_t *offer = json_at(wanted, "/next/checkpoint");
    if (json_is_true(json_object_get(vector, "must_find")))
        assert_string_equal(text_at(wanted, "/next/checkpoint/id"), best);
    while (!json_is_null(offer)) {
        const char *id = json_string_value(json_object_get(offer, "id"));
        if (json_object_del(identical, id) != 0)
            fail_msg("a false hit: %s for %s", test_text(offer), wanted->sent.data);
        offer = json_at(
            ask(api, "POST /v1/checkpoints/%s/missing {'run': '%s'}", id, id_in(wanted, "run")),
            "/checkpoint");
    }
}

TEST(the_reuse_vectors_hold)
{
    const json_t *vectors = test_json_lines(test_source("tests/vectors/reuse.jsonl"));
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        fresh_corpus();
        check_reuse_vector(json_array_get(vectors, i));
    }
}

TEST(real_json_configs_go_through)
{
    const char *pattern = test_quoted("%s/*.json", test_public("configs"));
    for (const char *const *path = test_glob(pattern); *path; path++) {
        const char *body =
            scope_format(test_scope(), "{%s, \"model\": %s}", corpus(), test_file(*path).data);
        const char *model = id_in(post_as("/v1/experiments", "application/json", body), "model");
        const struct answer *preimage = ask(api, "GET /v1/nodes/%s/preimage", model);
        const struct id id = id_of(bytes_of(preimage->text));
        assert_string_equal(id_hex(&id).text, model);
        assert_true(tree_equal(json_at(ask(api, "GET /v1/nodes/%s", model), "/config"),
                               json_at(preimage, "/config")));
    }
}
