/* The built-in profiles clgen and lingvo. */
#include "compat/compat.h"

#include "compat/fingerprint.h"
#include "identity/warnings.h"

static const struct catalog *catalog;
static struct test_service *service;

static int start(void **state)
{
    (void)state;
    struct error err;
    assert_ok(catalog_open(test_scope(), NULL, &catalog, &err), err);
    service = test_serve();
    return 0;
}

static int stop(void **state)
{
    (void)state;
    test_stop(service);
    return 0;
}

static const char *label_of(const json_t *request, const char *kind)
{
    json_t *labels;
    struct error err;
    assert_ok(fingerprint_labels(test_scope(), catalog, request, &labels, &err), err);
    return compat_text(json_object_get(labels, kind), "clgen");
}

static json_t *request_of(const json_t *vector)
{
    const char *kind = compat_text(vector, "kind");
    const json_t *input = json_object_get(vector, "input");
    json_t *request = QUOTED("{'profile': 'clgen'}");
    json_t *config = json_object_get(input, "config");
    json_object_set(request, strcmp(kind, "sampler") == 0 ? "config" : kind, config);
    if (strcmp(kind, "sampler") == 0)
        json_object_set_new(request, "kind", json_string(kind));
    else if (!json_object_get(request, "corpus"))
        json_object_set_new(request, "corpus", json_object());
    if (json_object_get(input, "content_id"))
        json_object_set(json_object_get(request, "corpus"), "content_id",
                        json_object_get(input, "content_id"));
    return request;
}

static void labels_are_clgens_own_ids(void **state)
{
    (void)state;
    const json_t *vectors = compat_vectors("clgen");
    size_t checked = 0;
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i);
        const json_t *expected = json_object_get(vector, "expected");
        const bool has_config = json_object_get(json_object_get(vector, "input"), "config");
        for (const char *const *kind = WORDS("encoded", "model", "sampler"); *kind; kind++) {
            const char *id = compat_text(expected, test_quoted("%s_id", *kind));
            if (*id && has_config) {
                assert_string_equal(label_of(request_of(vector), *kind), id);
                checked++;
            }
        }
    }
    assert_true(checked > 100);
    assert_string_equal(label_of(QUOTED("{'corpus': {'content_id': 'a'}}"), "corpus"), "");
}

static void a_content_id_with_a_secret_is_no_label(void **state)
{
    (void)state;
    const struct answer *answer =
        expect_status(ask(service, "POST /v1/experiments {'profile': 'clgen', 'corpus': "
                                   "{'content_id': 'https://me:hunter2@host/data'}}"),
                      201);
    assert_null(strstr(answer->text, "hunter2"));
}

static json_t *corpus_request(const char *fields)
{
    return QUOTED("{'profile': 'clgen', 'corpus': {'content_id': 'a', %s}}", fields);
}

static void what_collides_in_clgen_stays_apart(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"'preprocessor': ['a', 'b']", "'preprocessor': ['b', 'a']"},
        {"'preprocessor': ['bc', 'd']", "'preprocessor': ['b', 'cd']"},
    };
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
        const json_t *a = corpus_request(pairs[i][0]);
        const json_t *b = corpus_request(pairs[i][1]);
        assert_string_equal(label_of(a, "preprocessed"), label_of(b, "preprocessed"));
        assert_string_not_equal(compat_id(catalog, a, STAGE_PREPROCESSED),
                                compat_id(catalog, b, STAGE_PREPROCESSED));
    }
    const json_t *a =
        QUOTED("{'profile': 'clgen', 'corpus': {'preEncodedCorpusUrl': 'mysql://h/a'}}");
    const json_t *b =
        QUOTED("{'profile': 'clgen', 'corpus': 'pre_encoded_corpus_url: \\'mysql://h/b\\''}");
    assert_string_equal(label_of(a, "preprocessed"), "");
    assert_string_not_equal(compat_id(catalog, a, STAGE_ENCODED),
                            compat_id(catalog, b, STAGE_ENCODED));
}

static void what_means_the_same_in_clgen_has_one_id(void **state)
{
    (void)state;
    const json_t *a = corpus_request(
        "'local_directory': 'd', 'greedy_multichar_atomizer': {'tokens': ['a', 'b']}");
    const json_t *b =
        corpus_request("'localTarArchive': 't', 'greedyMulticharAtomizer': {'tokens': ['b', 'a']}");
    assert_string_equal(compat_id(catalog, a, STAGE_ENCODED), compat_id(catalog, b, STAGE_ENCODED));
}

static void unclear_clgen_configs_are_refused_or_warned_of(void **state)
{
    (void)state;
    json_t *request = corpus_request("'ascii_character_atomizer': true");
    json_object_set(request, "model", QUOTED("'corpus { greedy_multichar_atomizer {} }'"));
    assert_contains(compat_fault(catalog, request), "the oneof atomizer");
    json_object_set(request, "model", QUOTED("'pretrained_model: \\'m\\''"));
    assert_contains(compat_fault(catalog, request), "this clgen.Instance holds no clgen.Model");

    struct error err;
    request = QUOTED("{'profile': 'clgen', 'corpus': {'content_id': '" NO_FILES_CONTENT_ID "'}}");
    assert_contains(test_text(compat_identify(catalog, request, &err)->warnings), "no_files");
}

static const char *output_of(const char *const *words)
{
    const struct test_process *process = test_cli(service, words);
    assert_exit(process, 0);
    return process->out;
}

/* The word after `name` at the start of a line. */
static const char *value_of(const char *output, const char *name)
{
    const char *line = strstr(output, test_quoted("\n%s ", name));
    assert_non_null(line);
    line += 1 + strlen(name);
    line += strspn(line, " ");
    return scope_text(test_scope(), (struct bytes){line, strcspn(line, " \n")});
}

static void real_instances_are_registered_and_found_by_clgens_ids(void **state)
{
    (void)state;
    const char *pattern = test_quoted("%s/clgen-*.pbtxt", test_public("configs"));
    for (const char *const *path = test_glob(pattern); *path; path++) {
        const char *ids = output_of(WORDS("id", "--profile", "clgen", "--content-id", "a", *path));
        const char *own = output_of(WORDS("fingerprint", "clgen", "--content-id", "a", *path));
        output_of(WORDS("register", "--profile", "clgen", "--content-id", "a", *path));
        for (const char *const *kind = WORDS("encoded", "model"); *kind; kind++)
            expect(ask(service, "GET /v1/nodes?fingerprint=clgen:%s",
                       value_of(own, test_quoted("%s_id", *kind))),
                   200, "{'items': [{'id': '%s'}]}", value_of(ids, *kind));
    }
}

static void an_instance_gives_its_model_and_its_sampler(void **state)
{
    (void)state;
    const char *text = "model { corpus { content_id: \\'b\\' } training { num_epochs: 2 } } "
                       "sampler { batch_size: 1 }";
    expect(ask(service, "POST /v1/experiments {'profile': 'clgen', 'model': '%s'}", text), 201,
           "{'budget': {'epochs': 2}, 'fingerprints': {'corpus': {'clgen': 'b'}}}");
    const struct answer *sampler =
        expect(ask(service,
                   "POST /v1/nodes {'profile': 'clgen', 'kind': 'sampler', 'config': '%s'}", text),
               201, "{'config': {'batch_size': 1}}");
    const char *own =
        compat_text(compat_reply("clgen", "{'sampler': {'batch_size': 1}}"), "sampler_id");
    expect(ask(service, "GET /v1/nodes?fingerprint=clgen:%s", own), 200,
           "{'items': [{'kind': 'sampler'}]}");

    const char *path = test_write("a.pbtxt", json_string_value(QUOTED("'%s'", text)));
    assert_string_equal(value_of(output_of(WORDS("id", "--profile", "clgen", path)), "sampler"),
                        text_at(sampler, "/id"));
}

static void the_commands_take_instances(void **state)
{
    (void)state;
    const char *a = test_write(
        "a.pbtxt", "model { corpus { local_directory: 'd' } } sampler { batch_size: 7 }");
    const char *b =
        test_write("b.pbtxt", "corpus { local_directory: 'e' } training { batch_size: 2 }");
    const char *sampler =
        value_of(output_of(WORDS("id", "--profile", "clgen", "--content-id", "c", a)), "sampler");
    assert_contains(output_of(WORDS("register", "--profile", "clgen", "--content-id", "c", a)),
                    sampler);
    expect(ask(service, "GET /v1/nodes/%s", sampler), 200, "{'config': {'batch_size': 7}}");
    assert_contains(output_of(WORDS("node", "sampler", "--profile", "clgen", "--json", a)),
                    sampler);
    assert_contains(output_of(WORDS("diff", "--profile", "clgen", a, b)), "training");
}

static void a_sweep_varies_a_message_in_text_format(void **state)
{
    (void)state;
    const char *start = "{'profile': 'clgen', 'corpus': {'content_id': 'a'}, 'model':";
    const struct answer *sweep =
        ask(service,
            "POST /v1/sweeps {'base': %s 'architecture { num_layers: 3 }'}, 'overrides': "
            "[{'model': {'training': {'batch_size': 2}}}]}",
            start);
    const json_t *whole =
        QUOTED("%s 'architecture { num_layers: 3 } training { batch_size: 2 }'}", start);
    assert_contains(sweep->text, compat_id(catalog, whole, STAGE_MODEL));
}

static void a_stored_profile_takes_its_descriptors_from_a_file(void **state)
{
    (void)state;
    const char *set = compat_compile(test_source("tests/compat"), "two.proto");
    const char *profile = test_write(
        "two.yaml", test_quoted("descriptors: %s\nkinds: {model: {schema: test.Two}}", set));
    const char *config = test_write("a.pb", "\x08\x01");
    output_of(WORDS("profile", "put", "two", profile));
    assert_string_equal(
        value_of(output_of(WORDS("register", "--profile", "two", "--content-id", "a", config)),
                 "model"),
        value_of(output_of(WORDS("id", "--profile", profile, "--content-id", "a", config)),
                 "model"));
}

/* A copy of a params.txt with more lines, which replace any that have the same key. */
static const char *params_with(const char *path, const char *lines)
{
    return test_write("params.txt",
                      scope_format(test_scope(), "%s%s\n", test_file(path).data, lines));
}

static const char *lingvo(const char *command, const char *path)
{
    return output_of(WORDS(command, "--profile", "lingvo", "--content-id", "a", "--json", path));
}

static void a_longer_lingvo_run_elsewhere_resumes(void **state)
{
    (void)state;
    for (const char *const *path = test_glob(compat_path("real/*.params.txt")); *path; path++) {
        const json_t *first = json_object_get(test_json("%s", lingvo("register", *path)), "ids");
        expect_status(ask(service, "POST /v1/runs/%s/checkpoints {'step': 4000000, 'uri': '/%s'}",
                          compat_text(first, "run"), compat_text(first, "run")),
                      201);
        const char *moved = "train.max_steps : 5000000\ntask.train.max_steps : 5000000\n"
                            "cluster.logdir : '/logs'\ncluster.job : 'controller'\n"
                            "task.train.save_interval_seconds : 5";
        assert_contains(lingvo("register", params_with(*path, moved)), "\"action\":\"resume\"");
        assert_contains(lingvo("register", params_with(*path, "cluster.worker.replicas : 8")),
                        "\"action\":\"start\"");

        const char *faster = params_with(*path, "task.train.learning_rate : 7.5");
        const json_t *changes = json_object_get(
            test_json("%s",
                      output_of(WORDS("diff", "--profile", "lingvo", "--json", *path, faster))),
            "changes");
        assert_int_equal(json_array_size(changes), 1);
        assert_contains(test_text(changes), "/task/train/learning_rate");
    }
}

static void a_lingvo_schedule_of_ones_own_shares_nothing(void **state)
{
    (void)state;
    const char *path = params_with(compat_path("real/lenet5.params.txt"),
                                   "task.train.lr_schedule.cls : type/mine/MySchedule");
    assert_contains(output_of(WORDS("id", "--profile", "lingvo", "--content-id", "a", path)),
                    "none across budgets");
    assert_contains(output_of(WORDS("id", "--profile", "lingvo", "--content-id", "a",
                                    compat_path("real/lenet5.json"))),
                    "the whole run");
}

int profile_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_are_clgens_own_ids),
        cmocka_unit_test(a_content_id_with_a_secret_is_no_label),
        cmocka_unit_test(what_collides_in_clgen_stays_apart),
        cmocka_unit_test(what_means_the_same_in_clgen_has_one_id),
        cmocka_unit_test(unclear_clgen_configs_are_refused_or_warned_of),
        cmocka_unit_test(real_instances_are_registered_and_found_by_clgens_ids),
        cmocka_unit_test(an_instance_gives_its_model_and_its_sampler),
        cmocka_unit_test(the_commands_take_instances),
        cmocka_unit_test(a_sweep_varies_a_message_in_text_format),
        cmocka_unit_test(a_stored_profile_takes_its_descriptors_from_a_file),
        cmocka_unit_test(a_longer_lingvo_run_elsewhere_resumes),
        cmocka_unit_test(a_lingvo_schedule_of_ones_own_shares_nothing),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
