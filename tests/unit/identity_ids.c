#include "unit/identity.h"

#include "config/formats/json.h"
#include "config/members.h"
#include "identity/compare.h"
#include "identity/secrets/secrets.h"

static void check_vector(const json_t *vector)
{
    json_t *request;
    struct error err;
    const bool is_read =
        json_read(test_scope(), tree_bytes(member_get(vector, "request")), &request, &err);
    if (member_bool(vector, "refused", false)) {
        assert_int_equal((is_read ? refusal(catalog_with(NULL), request) : err).code, ERROR_INPUT);
        return;
    }
    assert_ok(is_read, err);

    const struct experiment experiment = identify(catalog_with(NULL), request);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        if (experiment.nodes[stage])
            assert_string_equal(scope_text(test_scope(), experiment.nodes[stage]->preimage),
                                member_text(member_get(vector, "preimages"), stage_name(stage)));

    struct buffer out = {.scope = test_scope()};
    write_object(&out, NULL);
    experiment_write(&out, &experiment);
    write_object_end(&out);
    const json_t *reply = test_json("%s", buffer_text(&out));
    assert_json(member_get(reply, "ids"), test_text(member_get(vector, "ids")));
    assert_json(json_object_get(reply, "budget"), test_text(json_object_get(vector, "budget")));
}

static void every_vector_holds(void **state)
{
    (void)state;
    const json_t *vectors = test_json_lines(test_source("tests/vectors/ids.jsonl"));
    assert_true(json_array_size(vectors) > 100);
    for (size_t i = 0; i < json_array_size(vectors); i++)
        check_vector(json_array_get(vectors, i));
}

/* Seeded configs: `shape` decides the values, and `style` how they are written. */
struct author {
    uint64_t shape;
    uint64_t style;
    int change_at; /* the number of the scalar to change, or -1 */
    int scalars;
    struct buffer text;
};

static void write_scalar(struct author *author)
{
    static const char *const spellings[][3] = {
        {"5", "5.0", "0.5e1"},
        {"0", "-0.0", "0e9"},
        {"0.001", "1e-3", "1.0E-03"},
        {"\"5\"", "\"\\u0035\"", "\"5\""},
        {"\"é/\"", "\"\\u00e9\\/\"", "\"\\u00E9/\""},
        {"NaN", "\"NaN\"", "NaN"},
        {"9007199254740993", "\"9007199254740993\"", "9007199254740993"},
        {"9007199254740992", "9007199254740992.0", "9.007199254740992e15"},
        {"null", " null", "null "},
        {"false", "\tfalse", "false\r\n"},
        {"\"\"", " \"\"", "\"\" "},
        {"[]", "[ ]", "[\n]"},
        {"{}", "{ }", "{\n}"},
    };
    size_t value = test_random(&author->shape, ARRAY_LEN(spellings));
    if (author->scalars++ == author->change_at)
        value = (value + 1 + test_random(&author->style, ARRAY_LEN(spellings) - 1)) %
                ARRAY_LEN(spellings);
    buffer_add(&author->text, spellings[value][test_random(&author->style, 3)]);
}

static void write_members(struct author *author, int depth)
{
    static const char *const keys[] = {"training", "lr", "a.b", "a/b", "", "é", "😀", "～", "Z"};
    uint64_t shapes[ARRAY_LEN(keys)];
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        shapes[i] = test_random(&author->shape, UINT32_MAX);

    const size_t count = 1 + shapes[0] % ARRAY_LEN(keys);
    const size_t first = test_random(&author->style, count);
    for (size_t n = 0; n < count; n++) {
        const size_t i = (first + n) % count;
        buffer_format(&author->text, "%s\"%s\":", n ? "," : "{", keys[i]);
        author->shape = shapes[i];
        const uint64_t form = test_random(&author->shape, 6);
        buffer_add(&author->text, form == 0 ? "[1," : "");
        if (form < 2 && depth < 3)
            write_members(author, depth + 1);
        else
            write_scalar(author);
        buffer_add(&author->text, form == 0 ? "]" : "");
    }
    buffer_add(&author->text, "}");
}

static const struct node *authored(struct author *author)
{
    author->text.scope = test_scope();
    write_members(author, 0);
    return model_of(catalog_with(NULL), "default", test_json("%s", buffer_text(&author->text)));
}

static void only_values_decide_an_id(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct author first = {seed, 2 * seed, .change_at = -1};
        const struct node *node = authored(&first);
        const struct node *respelt = authored(&(struct author){seed, 3 * seed, .change_at = -1});
        assert_true(id_equal(&node->id, &respelt->id));

        const int at = (int)test_random(&first.style, (uint64_t)first.scalars);
        const struct node *changed = authored(&(struct author){seed, seed, .change_at = at});
        assert_false(id_equal(&node->id, &changed->id));

        const char *preimage = scope_text(test_scope(), node->preimage);
        assert_string_equal(test_text(test_json("%s", preimage)), preimage);
    }
}

static void refusals_name_the_field(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"{'corpus': {'content_id': 'c', 'max_features': 1}, 'model': {'corpus': "
         "{'max_features': 1.0}}}",
         "/model/corpus/max_features", "differs"},
        {"{'model': {'corpus': {'content_id': 'c', 'a': ['${HOME}']}}}", "/model/corpus/a/0",
         "resolve the config first"},
        {"{'corpus': {'content_id': 'c', 'size': '${vocab_size}', 'vocab_size': 9}}",
         "/corpus/size", "another stage"},
        {"{'corpus': {'content_id': '${location}', 'location': 'd'}}", "/corpus/content_id",
         "resolve"},
        {"{'corpus': {'content_id': 'c'}, 'model': {'a': 'x${ oc.env :A}'}}", "/model/a",
         "environment"},
        {"{'corpus': {'content_id': 'c'}, 'model': {'a': '${corpus[location]}'}}", "/model/a",
         "the corpus config"},
        {"{'corpus': {'content_id': 'c'}, 'model': {'a': '${.corpus.location}'}}", "/model/a",
         "the corpus config"},
        {"{'corpus': {'content_id': 'c'}, 'model': {'a': '${[corpus][location]}'}}", "/model/a",
         "the corpus config"},
        {"{'corpus': {'content_id': 'c'}, 'model': {'a': '${oc.select: corpus.location,b}'}}",
         "/model/a", "the corpus config"},
        {"{'corpus': {'content_id': 'c'}, 'model': {'a': ['${..corpus.location}']}}", "/model/a/0",
         "the corpus config"},
        {"{'corpus': {'content_id': 'c'}, 'model': {'seq': 9, 'corpus': {'n': '${..seq}'}}}",
         "/model/corpus/n", "above the config"},
        {"{'corpus': {'content_id': 'c', 'n': '${model.seq}'}, 'model': {'seq': 9}}", "/corpus/n",
         "another stage"},
        {"{'corpus': {'content_id': 'c', 'n': '${oc.select:seq}'}, 'model': {'seq': 9}}",
         "/corpus/n", "another stage"},
        {"{'corpus': {'content_id': 'c', 'n': '${.vocab}', 'vocab': 9}, 'model': {}}", "/corpus/n",
         "another stage"},
        {"{'corpus': {'pre_encoded_corpus_url': 'file://localhost/data'}}", "/corpus/content_id",
         "expid hash"},
        {"{'corpus': {'pre_encoded_corpus_url': 'postgresql://u@:5432/db'}}", "/corpus/content_id",
         "expid hash"},
        {"{'corpus': {'content_id': 'c', 'pre_encoded_corpus_url': 5}}",
         "/corpus/pre_encoded_corpus_url", "must be a string"},
        {"{'corpus': {'content_id': 'c'}, 'model': {}, 'parents': {'init': 'ab12'}}",
         "/parents/init", "whole ID"},
        {"{'corpus': {'content_id': 'c'}, 'model': {}, 'parents': {'a b': ''}}", "/parents/a b",
         "a role must be"},
        {"{'corpus': {'content_id': 'c'}, 'model': {}, 'parents': {'encoded': ''}}",
         "/parents/encoded", "choose another"},
        {"{'corpus': {'content_id': 'c'}, 'parents': {'init': ''}}", "/parents", "no model"},
        {"{'corpus': {'content_id': 'c'}, 'profile': 'tim'}", "/profile", "timm, torchtitan"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct error err = refusal(catalog_with(NULL), quoted("%s", cases[i][0]));
        assert_string_equal(err.pointer, cases[i][1]);
        assert_contains(err.message, cases[i][2]);
    }
}

static void what_stays_inside_its_config_is_accepted(void **state)
{
    (void)state;
    const struct experiment experiment =
        identify(catalog_with(NULL),
                 quoted("{'corpus': {'pre_encoded_corpus_url': 'jdbc:postgresql://h/db', 'prompt': "
                        "'${model.name} ${...}', 'a': {'seq': 1, 'n': '${.seq}'}}, "
                        "'model': {'seq': 9, 'prompt': 'Read ${corpus} and ${corpus[0]}. "
                        "corpus.txt', 'b': '${data.corpus.n}', 'data': {'corpus': {'n': 1}, 'm': "
                        "'${.corpus.n}', 'k': '${..seq}'}}}"));
    assert_quoted(experiment.nodes[STAGE_CORPUS]->config,
                  "{'content_id': 'jdbc:postgresql://h/db'}");
}

static void no_secret_hides_in_a_tag_or_a_cleared_field(void **state)
{
    (void)state;
    const struct node *node = model_of(
        catalog_with(NULL), "lightning",
        quoted("{'secret': {'<tag !x>': 'abc'}, 'trainer': {'logger': [{'init_args': {'token': "
               "'t', 'auth': ['u', 'p'], 'mySecretId': 's', 'monkey': 'm', 'key': 1}}]}}"));
    assert_quoted(node->config,
                  "{'secret': {'<tag !x>': "
                  "'sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'}}");
    assert_quoted(member_get(node->taken, "/trainer/logger"),
                  "[{'init_args': {'token': '***', 'auth': '***', 'mySecretId': '***', 'monkey': "
                  "'m', 'key': 1}}]");
}

static void warns_of_a_path_as_content_id(void **state)
{
    (void)state;
    static const char *const ids[] = {"owner/name@1", "/data/x", "./x",
                                      "../x",         "~/x",     "file://localhost/x"};
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        const json_t *warnings =
            identify(catalog_with(NULL), quoted("{'corpus': {'content_id': '%s'}}", ids[i]))
                .warnings;
        assert_int_equal(json_array_size(warnings), i > 0);
        if (i > 0)
            assert_string_equal(member_text(json_array_get(warnings, 0), "code"),
                                "path_as_content_id");
    }
}

static void a_merged_corpus_may_spell_a_value_twice(void **state)
{
    (void)state;
    const struct experiment experiment = identify(
        catalog_with(NULL),
        quoted("{'corpus': {'content_id': 'c', 'n': [1]}, 'model': {'corpus': {'n': [1.0]}}}"));
    assert_quoted(experiment.nodes[STAGE_PREPROCESSED]->config, "{'n': [1]}");
}

static void parents_count_and_are_limited(void **state)
{
    (void)state;
    json_t *request = request_for("default", quoted("{}"));
    json_t *parents = json_object();
    json_object_set_new(request, "parents", parents);
    const struct id plain = identify(catalog_with(NULL), request).nodes[STAGE_MODEL]->id;
    for (int i = 0; i < 1000; i++)
        json_object_set_new(parents, scope_format(test_scope(), "p%d", i),
                            json_string(id_hex(&plain).text));

    const struct node *node = identify(catalog_with(NULL), request).nodes[STAGE_MODEL];
    assert_int_equal(json_object_size(node->parents), 1001);
    assert_false(id_equal(&node->id, &plain));
    json_object_set_new(parents, "more", json_string(id_hex(&plain).text));
    assert_contains(refusal(catalog_with(NULL), request).message, "at most 1000 parents");
}

static void other_kinds_get_the_rules_for_all_kinds(void **state)
{
    (void)state;
    struct node node;
    const struct profile *profile;
    struct error err;
    assert_ok(node_identify(test_scope(), catalog_with(NULL),
                            quoted("{'kind': 'sampler', 'profile': 'timm', 'config': "
                                   "{'apiKey': 'x', 'epochs': 1, 'test_size': 1.0}}"),
                            &node, &profile, &err),
              err);
    assert_quoted(test_json("%.*s", BYTES_ARGS(node.preimage)),
                  "{'config': {'epochs': 1, 'test_size': '1.0'}, 'expid': 1, 'kind': 'sampler', "
                  "'parents': {}, 'rules': 'default'}");
    assert_false(node_identify(test_scope(), catalog_with(NULL),
                               quoted("{'kind': 'Run', 'config': {}}"), &node, &profile, &err));
    assert_string_equal(err.pointer, "/kind");
}

static void steps_and_taken_tell_all_but_secrets(void **state)
{
    (void)state;
    const struct experiment experiment =
        identify(catalog_with(NULL),
                 quoted("{'corpus': {'content_id': 'c', 'preprocessor': []}, 'model': {'corpus': "
                        "{'location': 's3://u:hidden@b'}, 'password': 'hidden', 'epochs': '7', "
                        "'train': {'run_name': 'r', 'test_size': 1.0}}}"));
    assert_quoted(experiment.steps,
                  "[{'rule': 'secrets', 'pointer': '/model/corpus/location', 'to': 's3://b'},"
                  " {'rule': 'clear', 'pointer': '/model/corpus/location', 'from': 's3://b'},"
                  " {'rule': 'defaults', 'pointer': '/corpus/preprocessor', 'from': []},"
                  " {'rule': 'secrets', 'pointer': '/model/password'},"
                  " {'rule': 'budget', 'pointer': '/model/epochs', 'from': '7'},"
                  " {'rule': 'clear', 'pointer': '/model/train/run_name', 'from': 'r'},"
                  " {'rule': 'count_or_fraction', 'pointer': '/model/train/test_size', 'from': 1,"
                  "  'to': '1.0'}]");
    assert_quoted(experiment.nodes[STAGE_MODEL]->taken, "{'/epochs': '7', '/train/run_name': 'r'}");
    assert_quoted(experiment.nodes[STAGE_PREPROCESSED]->taken,
                  "{'/location': 's3://b', '/preprocessor': []}");
    assert_null(experiment.nodes[STAGE_ENCODED]->taken);
}

static void masks_credentials_in_text(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a https://t@h/x b://u:p@h c://u@h", "a https://h/x b://h c://u@h"},
        {"https://h?to=a@b", "https://h?to=a@b"},
        {"dbPassword=a=b;x=1 &X-Goog-Date=2&mysig=3",
         "dbPassword=***;x=1 &X-Goog-Date=***&mysig=3"},
        {"secret=a token=b ?token=c", "secret=a token=b ?token=***"},
        {"(hf_0123456789012345678901234567890123)", "(hf_***)"},
        {"hf_012345678901234567890123456789012", "hf_012345678901234567890123456789012"},
        {"xhf_0123456789012345678901234567890123", "xhf_0123456789012345678901234567890123"},
        {"hf_0123456789012345678901234567890123_a", "hf_0123456789012345678901234567890123_a"},
    };
    const struct profile *profile = catalog_find(catalog_with(NULL), "default");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct bytes text = secrets_mask_text(test_scope(), profile, bytes_of(cases[i][0]));
        assert_string_equal(scope_text(test_scope(), text), cases[i][1]);
    }
    json_t *object = quoted("{'a': [{'api-key': {}}, 'passwd=x'], 'password': 0}");
    secrets_scrub(profile, object);
    assert_quoted(object, "{'a': [{}, 'passwd=***'], 'password': 0}");
}

static const char *warnings_of(const char *profile, const json_t *model)
{
    const json_t *warnings = identify(catalog_with(NULL), request_for(profile, model)).warnings;
    struct buffer text = {.scope = test_scope()};
    for (size_t i = 0; i < json_array_size(warnings); i++)
        buffer_format(&text, "%s %s;", member_text(json_array_get(warnings, i), "code"),
                      member_text(json_array_get(warnings, i), "pointer"));
    return buffer_text(&text);
}

static void warns_of_needless_misses(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"default", "{'lr': '1e-4', 'a': ['/data/x', 'C:\\\\x'], 'imgsz': 640}",
         "framework_config /model/imgsz;no_budget /model;number_as_string /model/lr;"
         "absolute_path /model/a/0;absolute_path /model/a/1;"},
        {"transformers",
         "{'eos_token': '<EOS_TOKEN>', 'pad_token': '<pad>', 'hub_token': '<HUB_TOKEN>'}",
         "placeholder /model/eos_token;"},
        {"ultralytics", "{'imgsz': 640, 'device': '0', 'save_dir': '/runs/a'}", ""},
        {"default",
         "{'epochs': '3', 'output_dir': '/out', 'test_size': 1.0, 'seed': 18446744073709551615, "
         "'v': '5.17.0', 'zip': '007', 'sep': '/', 'limit': Infinity, 'code': '1234567', "
         "'command': ['/usr/bin/python', '--lr', '0.1'], 'model_config': {'v': '1'}}",
         ""},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(warnings_of(cases[i][0], quoted("%s", cases[i][1])), cases[i][2]);

    json_t *model = quoted("{'a': []}");
    for (int i = 0; i < 100; i++)
        json_array_append_new(json_object_get(model, "a"), json_string("1"));
    const struct experiment experiment =
        identify(catalog_with(NULL), request_for("default", model));
    assert_int_equal(json_array_size(experiment.warnings), 20);
    assert_string_equal(member_text(json_array_get(experiment.warnings, 0), "code"), "no_budget");
}

static struct experiment with_a_huge_key(const char *value)
{
    json_t *elements = json_array();
    for (int i = 0; i < 100; i++)
        json_array_append_new(elements, json_string(value));
    const char *key = memset(scope_alloc(test_scope(), MIB + 1), 'k', MIB);
    const json_t *model =
        scope_json(test_scope(), json_pack("{s:o, s:i}", key, elements, "epochs", 1));
    return identify(catalog_with(NULL), request_for("default", model));
}

static void a_huge_key_is_not_repeated_for_each_field_below_it(void **state)
{
    (void)state;
    const struct experiment one = with_a_huge_key("1");
    const struct experiment two = with_a_huge_key("2");
    assert_quoted(one.warnings, "[]");

    const struct chain chains[] = {chain_of(&one), chain_of(&two)};
    const struct comparison comparison = compare_chains(test_scope(), &chains[0], &chains[1]);
    assert_int_equal(comparison.count, 100);
    assert_int_equal(json_array_size(comparison.changes), 4);
    assert_true(comparison.unlisted > 0);
}

int run_id_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_vector_holds),
        cmocka_unit_test(only_values_decide_an_id),
        cmocka_unit_test(refusals_name_the_field),
        cmocka_unit_test(what_stays_inside_its_config_is_accepted),
        cmocka_unit_test(no_secret_hides_in_a_tag_or_a_cleared_field),
        cmocka_unit_test(warns_of_a_path_as_content_id),
        cmocka_unit_test(a_merged_corpus_may_spell_a_value_twice),
        cmocka_unit_test(parents_count_and_are_limited),
        cmocka_unit_test(other_kinds_get_the_rules_for_all_kinds),
        cmocka_unit_test(steps_and_taken_tell_all_but_secrets),
        cmocka_unit_test(masks_credentials_in_text),
        cmocka_unit_test(warns_of_needless_misses),
        cmocka_unit_test(a_huge_key_is_not_repeated_for_each_field_below_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
