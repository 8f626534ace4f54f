/* Registration, and the golden vectors over HTTP. */
#include "api/fixture.h"

#include "base/digest.h"

static struct answer *post(const char *path, struct bytes body)
{
    return answer_await(
        ask_exactly(api, (struct question){.method = "POST", .path = path, .body = body}));
}

TEST(ten_epochs_then_twenty_resumes_from_ten)
{
    const char *model = "'architecture': {'layers': 2}, 'training': {'lr': 0.002, 'num_epochs':";
    struct answer *ten = experiment("%s 10}", model);
    expect(ten, 201,
           "{'budget': {'epochs': 10}, 'warnings': [], 'next': {'action': 'start', 'remaining': "
           "{'epochs': 10}, 'checkpoint': null, 'skipped': [], 'claim': null, 'held': null}}");
    const char *last = NULL;
    for (int epoch = 1; epoch <= 10; epoch++)
        last = saved(ten, "'epoch': %d, 'step': %d", epoch, 80 * epoch);
    expect(experiment("%s 10}", model), 200,
           "{'next': {'action': 'done', 'checkpoint': {'id': '%s'}}}", last);

    struct answer *twenty = experiment("%s 20}", model);
    expect(twenty, 201,
           "{'ids': {'model': '%s'}, 'next': {'action': 'resume', 'remaining': {'epochs': 10}, "
           "'checkpoint': {'id': '%s', 'epoch': 10, 'step': 800, 'budget': {'epochs': 10}}}}",
           id_in(ten, "model"), last);
    assert_string_not_equal(id_in(ten, "run"), id_in(twenty, "run"));
    assert_true(tree_equal(resume(ten, "epochs=20")->json, json_at(twenty, "/next")));

    const char *result = saved(twenty, "'epoch': 20, 'from': '%s'", last);
    expect_offer(resume(ten, "epochs=20"), "done", result);
}

TEST(ids_and_resume_store_nothing)
{
    struct answer *ids = ask(api, "POST /v1/ids {%s, 'model': {'epochs': 3}}", corpus());
    expect_status(ask(api, "GET /v1/nodes/%s", id_in(ids, "corpus")), 404);
    expect_status(resume(ids, "epochs=3"), 404);

    struct answer *made = experiment("'epochs': 3");
    assert_true(tree_equal(json_at(made, "/ids"), json_at(ids, "/ids")));
    expect_start(resume(made, "epochs=4"));
    assert_set(listed("id", "/v1/nodes/%s/descendants", id_in(made, "model")), id_in(made, "run"));
}

TEST(a_preprocessing_job_has_no_model)
{
    struct answer *job = ask(api, "POST /v1/experiments {%s, 'model': null}", corpus());
    expect(job, 201, "{'ids': {'model': null, 'run': null}, 'budget': null, 'next': null}");
    expect_status(ask(api, "POST /v1/experiments {%s}", corpus()), 200);
    expect(experiment("'epochs': 1"), 201, "{'ids': {'encoded': '%s'}}", id_in(job, "encoded"));
}

TEST(fifty_clients_create_an_experiment_once)
{
    for (int round = 0; round < 3; round++) {
        fresh_corpus();
        struct answer *answers[50];
        for (size_t i = 0; i < ARRAY_LEN(answers); i++)
            answers[i] =
                ask_later(server(i), "POST /v1/experiments {%s, 'model': {'epochs': 2}}", corpus());
        int created = 0;
        for (size_t i = 0; i < ARRAY_LEN(answers); i++) {
            const bool is_first = answer_await(answers[i])->status == 201;
            created += is_first;
            expect(answers[i], is_first ? 201 : 200, "{'ids': %s, 'next': {'action': 'start'}}",
                   test_text(json_at(answers[0], "/ids")));
        }
        assert_int_equal(created, 1);
        assert_set(listed("kind", "/v1/nodes/%s/descendants", id_in(answers[0], "corpus")),
                   "preprocessed", "encoded", "model", "run");
    }
}

TEST(a_refusal_does_not_harm_its_neighbours_in_a_batch)
{
    struct answer *answers[40];
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        answers[i] = ask_later(api, "POST /v1/experiments {%s, 'model': {'seed': %zu}%s}", corpus(),
                               i, i % 2 ? ", 'parents': {'init': '" UNKNOWN_ID "'}" : "");
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        expect_status(answer_await(answers[i]), i % 2 ? 400 : 201);
    const json_t *models =
        listed("id", "/v1/nodes/%s/descendants?kind=model", id_in(answers[0], "corpus"));
    assert_int_equal(json_array_size(models), ARRAY_LEN(answers) / 2);
}

static void check_id_vector(const json_t *vector, const char *path)
{
    struct answer *answer = post(path, tree_bytes(json_object_get(vector, "request")));
    if (json_object_get(vector, "refused"))
        expect_status(answer, 400);
    else
        expect(answer, answer->status == 201 ? 201 : 200, "{'ids': %s, 'budget': %s}",
               test_text(json_object_get(vector, "ids")),
               test_text(json_object_get(vector, "budget")));
}

TEST(neighbours_in_a_batch_each_hear_of_their_own_corpus)
{
    const char *corpora[3], *outputs[ARRAY_LEN(corpora)];
    for (size_t i = 0; i < ARRAY_LEN(corpora); i++) {
        fresh_corpus();
        corpora[i] = corpus();
        struct answer *data = ask(api, "POST /v1/experiments {%s}", corpus());
        outputs[i] = fresh_uri();
        expect_status(
            ask(api, "POST /v1/nodes/%s/outputs {'uri': '%s'}", id_in(data, "encoded"), outputs[i]),
            201);
    }

    struct answer *answers[60];
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        answers[i] = ask_later(api, "POST /v1/experiments {%s, 'model': {'seed': %zu}}",
                               corpora[i % ARRAY_LEN(corpora)], i);
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        expect(answer_await(answers[i]), 201, "{'outputs': {'encoded': {'uri': '%s'}}}",
               outputs[i % ARRAY_LEN(corpora)]);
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
        const char *model = id_in(post("/v1/experiments", bytes_of(body)), "model");
        const struct answer *preimage = ask(api, "GET /v1/nodes/%s/preimage", model);
        const struct id id = id_of(bytes_of(preimage->text));
        assert_string_equal(id_hex(&id).text, model);
        assert_true(tree_equal(json_at(ask(api, "GET /v1/nodes/%s", model), "/config"),
                               json_at(preimage, "/config")));
    }
}

TEST(warnings_name_the_field)
{
    expect(experiment("'epochs': 1, 'lr': '1e-4'"), 201,
           "{'warnings': [{'pointer': '/model/lr'}]}");
    expect(experiment("'epochs': 1, 'vocab_file': '/home/a/vocab.txt'"), 201,
           "{'warnings': [{'pointer': '/model/vocab_file'}]}");
    expect(experiment("'lr': 0.1"), 201, "{'budget': {}, 'warnings': [{'detail': '~budget'}]}");
}

TEST(a_frameworks_config_under_default_gets_a_warning)
{
    expect(experiment("'epochs': 1, 'per_device_train_batch_size': 8"), 201,
           "{'warnings': [{'detail': '~transformers'}]}");
}
