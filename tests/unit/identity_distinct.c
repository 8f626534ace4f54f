/* Two trainings must not get one ID, and the warnings about configs that may mislead. */
#include "unit/identity.h"

#include "config/members.h"
#include "config/tree.h"
#include "identity/secrets/leaks.h"
#include "support/process.h"

#define DIGEST "'sha256:aa11aa11aa11aa11aa11aa11aa11aa11aa11aa11aa11aa11aa11aa11aa11aa11'"

static bool is_one_model(const char *profile, const json_t *a, const json_t *b)
{
    return id_equal(&model_of(catalog_with(NULL), profile, a)->id,
                    &model_of(catalog_with(NULL), profile, b)->id);
}

static void every_distinct_vector_holds(void **state)
{
    (void)state;
    const json_t *vectors = test_json_lines(test_source("tests/vectors/distinct.jsonl"));
    assert_true(json_array_size(vectors) >= 9);
    size_t i;
    const json_t *vector;
    json_array_foreach (vectors, i, vector)
        if (is_one_model(member_text(vector, "profile"), member_get(vector, "a"),
                         member_get(vector, "b")))
            fail_msg("%s has one ID", member_text(vector, "name"));
}

static void a_resume_field_counts_if_it_names_a_path(void **state)
{
    (void)state;
    static const char *const fields[][2] = {
        {"transformers", "resume_from_checkpoint"}, {"lightning", "ckpt_path"}, {"timm", "resume"},
        {"torchtune", "resume_from_checkpoint"},    {"mmengine", "resume"},
    };
    static const char *const own[] = {
        "true",   "false",          "null",
        "''",     "'auto'",         "'last'",
        "'True'", "'{checkpoint}'", "'${oc.env:EXPID_CHECKPOINT,null}'"};
    static const char *const paths[] = {"'last.ckpt'", "'s3://b/last'", "{'<tag !Path>': ['a']}"};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        for (size_t at = 0; at < ARRAY_LEN(own); at++)
            assert_true(is_one_model(fields[i][0], quoted("{}"),
                                     quoted("{'%s': %s}", fields[i][1], own[at])));
        for (size_t at = 0; at < ARRAY_LEN(paths); at++)
            assert_false(is_one_model(fields[i][0], quoted("{}"),
                                      quoted("{'%s': %s}", fields[i][1], paths[at])));
    }
}

static void a_field_that_chooses_the_result_counts(void **state)
{
    (void)state;
    /* A profile, a config, and what is left of it. */
    static const char *const cases[][3] = {
        {"nanogpt", "{'always_save_checkpoint': true}", "{}"},
        {"transformers", "{'save_strategy': 'best', 'save_steps': 9}", "{'save_strategy': 'best'}"},
        {"ultralytics", "{'save': true, 'nms': null}", "{}"},
        {"ultralytics", "{'nms': false, 'int8': false}", "{}"},
        {"ultralytics", "{'nms': false, 'end2end': null}", "{}"},
        {"torchtitan", "{'checkpoint': {'last_save_model_only': false}}", "{}"},
        {"torchtitan", "{'checkpoint': {'load_step': 0}, 'job': {'dump_folder': 'a'}}",
         "{'checkpoint': {'load_step': 0}, 'job': {'dump_folder': 'a'}}"},
        {"torchtune", "{'save_adapter_weights_only': true}", "{'save_adapter_weights_only': true}"},
        {"torchtune",
         "{'save_adapter_weights_only': false, 'checkpointer': {'recipe_checkpoint': 'a'}}",
         "{'checkpointer': {}}"},
        {"torchtune",
         "{'resume_from_checkpoint': true, 'checkpointer': {'recipe_checkpoint': 'a'}}",
         "{'checkpointer': {'recipe_checkpoint': 'a'}}"},
        {"mmengine", "{'default_hooks': {'checkpoint': {'interval': 1}}}", "{}"},
        {"mmengine", "{'default_hooks': {'checkpoint': {'interval': 1, 'save_best': 'auto'}}}",
         "{'default_hooks': {'checkpoint': {'save_best': 'auto'}}}"},
        {"lightning",
         "{'trainer': {'callbacks': [{'class_path': 'ModelCheckpoint', 'init_args': {'monitor': "
         "null}}, "
         "{'class_path': 'ModelCheckpoint', 'init_args': {'monitor': 'a', 'dirpath': 'b'}}]}}",
         "{'trainer': {'callbacks': [{'class_path': 'ModelCheckpoint', 'init_args': {'monitor': "
         "'a'}}]}}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_quoted(model_of(catalog_with(NULL), cases[i][0], quoted("%s", cases[i][1]))->config,
                      cases[i][2]);
}

static void an_ordered_mapping_states_its_order(void **state)
{
    (void)state;
    /* A config, and what is hashed. NULL if that is the config itself. */
    static const char *const cases[][2] = {
        {"{'d': {'trainTransforms': {'b': 1, 'a': 2}}}",
         "{'d': {'trainTransforms': {'b': 1, 'a': 2, '<order>': {'b': 0, 'a': 1}}}}"},
        {"{'transforms': {'train': {'a': 1, 'b': 2}, 'val': {'a': 1}}}",
         "{'transforms': {'train': {'a': 1, 'b': 2, '<order>': {'a': 0, 'b': 1}}, 'val': {'a': "
         "1}}}"},
        {"{'stages': {'x': {'b': 1, 'a': 2}}}",
         "{'stages': {'x': {'b': 1, 'a': 2, '<order>': {'b': 0, 'a': 1}}}}"},
        {"{'transforms': {'a': 1}, 'pipeline': {}, 'datasets': [1, 2], 'other': {'b': 1, 'a': 2}}"},
        {"{'transforms': {'_target_': 'Resize', 'size': 2}}"},
        {"{'transforms': {'a': 1, 'b': 2, '<order>': {'a': 1, 'b': 0}}}"},
    };
    const struct catalog *catalog = catalog_with_team("{'ordered': ['/stages/**/*']}");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_quoted(model_of(catalog, "team", quoted("%s", cases[i][0]))->config,
                      cases[i][1] ? cases[i][1] : cases[i][0]);
}

static void order_survives_yaml_merges_and_overrides(void **state)
{
    (void)state;
    const json_t *in_order = quoted("{'transforms': {'b': 3, 'c': 1, 'a': 2}}");
    json_t *merged = load(test_write("m.yaml", "transforms: {a: 2, <<: {b: 0, c: 1}, b: 3}"));
    assert_true(is_one_model("default", merged, in_order));

    tree_merge(merged, quoted("{'transforms': {'a': 2, 'b': 3}}"));
    assert_true(is_one_model("default", merged, in_order));
    const char *other = "{'transforms': {'a': 2, 'b': 3, 'c': 1}}";
    tree_merge(merged, quoted("%s", other));
    assert_true(is_one_model("default", merged, quoted("%s", other)));
    assert_false(is_one_model("default", merged, in_order));
}

static void no_rule_reads_the_keys_of_code(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_with(
        quoted("{'team': {'extends': 'timm', 'kinds': {'model': {'clear': ['/**/log*']}}}}"));
    const char *model =
        "{'code': {'credentials': " DIGEST ", '$MY_SECRET': " DIGEST ", '--api-key': " DIGEST
        ", 'logger.py': " DIGEST ", 'steps': " DIGEST ", 'fix-password': 'label'}}";
    const struct experiment experiment =
        identify(catalog, request_for("team", quoted("%s", model)));
    assert_quoted(experiment.nodes[STAGE_MODEL]->config, model);
    assert_quoted(experiment.warnings, "[]");
    assert_true(experiment.budget.amount == 300);
    struct error err;
    assert_ok(leaks_check_node(catalog, experiment.nodes[STAGE_MODEL], &err), err);

    const json_t *own =
        quoted("{'code': {'repo': 'r', 'api_key': 'k'}, 'a': {'code': {'password': 'label'}}}");
    assert_quoted(model_of(catalog, "team", own)->config,
                  "{'code': {'repo': 'r'}, 'a': {'code': {}}}");
}

static void doubtful_configs_get_a_warning(void **state)
{
    (void)state;
    /* A profile, a config, and the code and some words of its one warning, if it has any. */
    static const char *const cases[][4] = {
        {"nanogpt", "{'max_iters': 9, 'lr_decay_iters': 8}", "past_horizon", "/lr_decay_iters"},
        {"nanogpt", "{'max_iters': 700000}", "past_horizon", "600000"},
        {"nanogpt", "{'max_iters': 700000, 'lr_decay_iters': 700000}"},
        {"nanogpt", "{'max_iters': 700000, 'decay_lr': false}"},
        {"torchtitan", "{'training': {'steps': 901}, 'lr_scheduler': {'total_steps': 900}}",
         "past_horizon", "at 900"},
        {"transformers",
         "{'max_steps': 61, 'warmup_steps': 1, 'lr_scheduler_kwargs': {'num_stable_steps': 50, "
         "'num_decay_steps': 9}}",
         "past_horizon", "at 60"},
        {"mmengine",
         "{'train_cfg': {'max_epochs': 9}, 'param_scheduler': [{'type': 'PolyLR', 'end': 8}]}",
         "past_horizon", "/param_scheduler/0/end"},
        {"default", "{'epochs': 9, 'scheduler': {'T_max': 8}}", "past_horizon", "9 epochs"},
        {"default", "{'max_steps': 9, 'scheduler': {'T_max': 8}}"},
        {"transformers", "{'model_name_or_path': 'o/m', 'model_revision': 'main'}", "no_revision",
         "@commit"},
        {"transformers", "{'base_model': 'gpt2'}", "no_revision", "@commit"},
        {"transformers", "{'model_name_or_path': 'o/m', 'model_revision': '607a30d'}"},
        {"transformers", "{'base_model': 'o/m@607a30d', 'tokenizer': 'data/tokenizer.json'}"},
        {"transformers", "{'corpus': {'tokenizer': {'name': 'o/t'}}}", "no_revision", "@commit"},
        {"transformers", "{'corpus': {'tokenizer': 'char'}}"},
        {"timm", "{'cooldown_epochs': 10}", "no_budget", "because of /cooldown_epochs"},
        {"default", "{'epochs': 1, 'train_iters': 9, 'lr_decay_iters': 9, 'hidden_size': 8}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const json_t *warnings =
            identify(catalog_with(NULL), request_for(cases[i][0], quoted("%s", cases[i][1])))
                .warnings;
        if (json_array_size(warnings) != (cases[i][2] != NULL))
            fail_msg("%s: %s", cases[i][1], test_text(warnings));
        if (cases[i][2]) {
            assert_string_equal(member_text(json_array_get(warnings, 0), "code"), cases[i][2]);
            assert_contains(member_text(json_array_get(warnings, 0), "detail"), cases[i][3]);
        }
    }
}

int run_distinct_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_distinct_vector_holds),
        cmocka_unit_test(a_resume_field_counts_if_it_names_a_path),
        cmocka_unit_test(a_field_that_chooses_the_result_counts),
        cmocka_unit_test(an_ordered_mapping_states_its_order),
        cmocka_unit_test(order_survives_yaml_merges_and_overrides),
        cmocka_unit_test(no_rule_reads_the_keys_of_code),
        cmocka_unit_test(doubtful_configs_get_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
