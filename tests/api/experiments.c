/* Registration. */
#include "api/fixture.h"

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
