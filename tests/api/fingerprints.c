/* Other systems' hashes, as labels on nodes. */
#include "api/fixture.h"

static json_t *labelled(const char *fingerprint)
{
    return listed("id", "/v1/nodes?fingerprint=%s&limit=1", fingerprint);
}

TEST(a_fingerprint_is_computed_from_the_body)
{
    expect(ask(api, "POST /v1/fingerprints/lightautoml {'text': ''}"), 200,
           "{'hash': 'm1782874734'}");
    expect_refusal(ask(api, "POST /v1/fingerprints/lightautoml {'txet': ''}"), "/txet");
    expect_status(ask(api, "POST /v1/fingerprints/savedmodel {'saved_model': '////'}"), 400);
    expect_status(ask(api, "POST /v1/fingerprints/md5 {}"), 404);
}

TEST(a_checkpoint_is_found_by_its_fingerprint_or_a_part)
{
    struct answer *run = experiment("'epochs': 10");
    const char *ids[2];
    for (int i = 0; i < 2; i++)
        ids[i] = saved(run,
                       "'epoch': %d, 'fingerprints': {'savedmodel': {'graph_def_program_hash': "
                       "'165', 'checkpoint_hash': '14%d', 'singleprint': '165/14%d'}}",
                       i + 1, i, i);
    assert_set(labelled("savedmodel.singleprint:165%2F141"), ids[1]);
    assert_set(labelled("savedmodel.graph_def_program_hash:165"), ids[0], ids[1]);
    assert_json(labelled("savedmodel.checkpoint_hash:165"), "[]");
    expect(ask(api, "GET /v1/nodes/%s", ids[0]), 200,
           "{'fingerprints': {'savedmodel.checkpoint_hash': ['140']}}");
}

TEST(any_node_carries_fingerprints_outside_its_id)
{
    const char *request = "POST /v1/nodes {'kind': 'vocabulary', 'config': {}, 'fingerprints':";
    const char *id = text_at(ask(api, "%s {'typed': 'sha256:a'}}", request), "/id");
    expect(ask(api, "%s {'typed': 'sha256:b'}}", request), 200,
           "{'id': '%s', 'fingerprints': {'typed': ['sha256:a', 'sha256:b']}}", id);

    const char *model = id_in(experiment("'epochs': 1"), "model");
    for (int retry = 0; retry < 2; retry++)
        expect(ask(api, "POST /v1/nodes/%s/fingerprints {'typed': 'sha256:a'}", model), 200,
               "{'fingerprints': {'typed': ['sha256:a']}}");
    assert_set(labelled("typed:sha256:a"), id, model);
    assert_set(labelled("typed:sha256:a&kind=model"), model);
    expect_refusal(ask(api, "POST /v1/nodes/%s/fingerprints {'typed': 7}", model), "/typed");
    expect_status(ask(api, "GET /v1/nodes?fingerprint=typed"), 400);
}

TEST(an_experiment_under_clgen_stores_clgens_ids)
{
    const char *request =
        "{'profile': 'clgen', 'model': {'corpus': {'content_id': "
        "'0123456789abcdef0123456789abcdef01234567', 'ascii_character_atomizer': true, "
        "'contentfile_separator': '\\n\\n'}, 'architecture': {'backend': 'TENSORFLOW', "
        "'neuron_type': 'LSTM', 'neurons_per_layer': 256, 'num_layers': 2, "
        "'post_layer_dropout_micros': 0}, 'training': {'num_epochs': 10, 'sequence_length': 64, "
        "'shuffle_corpus_contentfiles_between_epochs': false, 'batch_size': 32, 'adam_optimizer': "
        "{'initial_learning_rate_micros': 1500, 'learning_rate_decay_per_epoch_micros': 40000, "
        "'beta_1_micros': 900000, 'beta_2_micros': 999000, 'normalized_gradient_clip_micros': "
        "3000000}}}}";
    const char *encoded = "8ce7568b514972b8111d9b640877ec6873c6d5f5";
    const char *model = "0d128b6f385cf9a71b8b9411e86e6b6f3a13d6f2";
    struct answer *run = ask(api, "POST /v1/experiments %s", request);
    expect(run, 201, "{'fingerprints': {'encoded': {'clgen': '%s'}, 'model': {'clgen': '%s'}}}",
           encoded, model);
    assert_set(labelled(test_quoted("clgen:%s", encoded)), id_in(run, "encoded"));
    assert_set(labelled(test_quoted("clgen:%s", model)), id_in(run, "model"));
}
