#include "unit/identity.h"

#include "config/members.h"

static struct id run_id(const char *profile, const json_t *model)
{
    return identify(catalog_with(NULL), request_for(profile, model)).nodes[STAGE_RUN]->id;
}

static bool is_one_run(const char *profile, const json_t *a, const json_t *b)
{
    const struct id first = run_id(profile, a);
    const struct id second = run_id(profile, b);
    return id_equal(&first, &second);
}

static void a_dump_is_the_short_config_that_it_came_from(void **state)
{
    (void)state;
    const json_t *dump =
        load(test_source("tests/vectors/configs/hf-5.17.0-training-args-linear-10ep.json"));
    assert_true(is_one_run(
        "transformers", dump,
        quoted("{'num_train_epochs': 10, 'use_cpu': true, 'optim': 'adamw_torch_fused'}")));
    assert_true(is_one_run(
        "timm", load(test_source("tests/vectors/configs/timm-1.0.28-args-defaults.yaml")),
        quoted("{}")));
}

static void a_placeholder_in_a_dump_is_refused(void **state)
{
    (void)state;
    const struct catalog *catalog = catalog_with_team("{'clear': ['/eos_token']}");
    json_t *dump =
        load(test_source("tests/vectors/configs/hf-5.17.0-training-args-linear-10ep.json"));
    json_object_set(dump, "eos_token", quoted("'<EOS_TOKEN>'"));
    const json_t *nested = scope_json(test_scope(), json_pack("{s:O}", "args", dump));

    const struct error err = refusal(catalog, request_for("transformers", dump));
    assert_string_equal(err.pointer, "/model/eos_token");
    assert_contains(err.message, "args.eos_token");
    assert_string_equal(refusal(catalog, request_for("default", nested)).pointer,
                        "/model/args/eos_token");
    assert_null(member_get(model_of(catalog, "team", dump)->config, "eos_token"));

    /* Some tokenizers do have such tokens. */
    json_object_set(dump, "eos_token", quoted("['<EOS_TOKEN>']"));
    json_object_set(dump, "tokenizer", quoted("{'bos_token': '<BOS_TOKEN>'}"));
    assert_quoted(member_get(model_of(catalog, "transformers", dump)->config, "tokenizer"),
                  "{'bos_token': '<BOS_TOKEN>'}");
}

static void only_what_cannot_change_the_weights_is_cleared(void **state)
{
    (void)state;
    static const struct {
        const char *profile;
        bool is_same;
        const char *a;
        const char *b;
    } cases[] = {
        {"transformers", true, "{}", "{'num_train_epochs': 3.0, 'fsdp': [], 'debug': ''}"},
        {"transformers", true, "{'max_steps': 9}", "{'max_steps': 9, 'num_train_epochs': 5}"},
        {"transformers", true, "{}", "{'logging_steps': 1, 'save_steps': 2, 'hub_token': 'x'}"},
        {"transformers", false, "{}", "{'num_train_epochs': '2.5'}"},
        {"transformers", false, "{'max_steps': 9, 'n': '${num_train_epochs}'}",
         "{'max_steps': 9, 'n': '${num_train_epochs}', 'num_train_epochs': 5}"},
        {"transformers", false, "{}", "{'dataloader_num_workers': 2}"},
        {"transformers", false, "{}", "{'optim': 'adamw_torch_fused'}"},
        {"transformers", false, "{'eval_strategy': 'steps'}",
         "{'eval_strategy': 'steps', 'logging_steps': 10}"},
        {"transformers", true, "{'eval_strategy': 'steps', 'eval_steps': 5}",
         "{'eval_strategy': 'steps', 'eval_steps': 5, 'logging_steps': 10}"},
        {"transformers", false, "{'load_best_model_at_end': true}",
         "{'load_best_model_at_end': true, 'save_steps': 1000}"},
        {"transformers", false, "{'model_config': {'_name_or_path': 'a'}}",
         "{'model_config': {'_name_or_path': 'b'}}"},
        {"transformers", true, "{'load_best_model_at_end': true}",
         "{'load_best_model_at_end': true, 'metric_for_best_model': 'loss', 'greater_is_better': "
         "false}"},
        {"transformers", true, "{'lr_scheduler_type': 'reduce_lr_on_plateau'}",
         "{'lr_scheduler_type': 'reduce_lr_on_plateau', 'metric_for_best_model': 'loss', "
         "'greater_is_better': false}"},
        {"transformers", false, "{'load_best_model_at_end': true}",
         "{'load_best_model_at_end': true, 'metric_for_best_model': 'loss', 'greater_is_better': "
         "true}"},
        {"transformers", false, "{'load_best_model_at_end': true}",
         "{'load_best_model_at_end': true, 'greater_is_better': true}"},
        {"transformers", false, "{}", "{'metric_for_best_model': 'loss'}"},
        {"transformers", true, "{'metric_for_best_model': 'f1'}",
         "{'metric_for_best_model': 'f1', 'greater_is_better': true}"},
        {"transformers", false, "{'metric_for_best_model': 'f1'}",
         "{'metric_for_best_model': 'f1', 'greater_is_better': false}"},
        {"transformers", true, "{'metric_for_best_model': 'a_loss'}",
         "{'metric_for_best_model': 'a_loss', 'greater_is_better': false}"},
        {"transformers", false, "{'metric_for_best_model': 'a_loss'}",
         "{'metric_for_best_model': 'a_loss', 'greater_is_better': true}"},
        {"transformers", false, "{'metric_for_best_model': 'a_Loss'}",
         "{'metric_for_best_model': 'a_Loss', 'greater_is_better': false}"},
        {"transformers", true, "{'torch_compile': true}",
         "{'torch_compile': true, 'torch_compile_backend': 'inductor'}"},
        {"transformers", false, "{}", "{'torch_compile_backend': 'inductor'}"},
        {"timm", false, "{'cooldown_epochs': 10, 'epochs': 30}",
         "{'cooldown_epochs': 10, 'epochs': 60}"},
        {"lightning", true, "{}",
         "{'ckpt_path': 'last', 'trainer': {'logger': false, 'callbacks': "
         "[{'class_path': 'lightning.pytorch.callbacks.ModelCheckpoint'}]}}"},
        {"lightning", false, "{}",
         "{'trainer': {'callbacks': [{'class_path': 'my.ModelCheckpoint'}]}}"},
        {"lightning", false, "{'trainer': {'limit_train_batches': 1}}",
         "{'trainer': {'limit_train_batches': 1.0}}"},
        {"timm", true, "{}", "{'resume': '', 'output': 'a'}"},
        {"timm", false, "{'resume': 'a', 'no_resume_opt': true}",
         "{'resume': 'b', 'no_resume_opt': true}"},
        {"timm", false, "{}", "{'initial_checkpoint': 'a'}"},
        {"ultralytics", true, "{}", "{'name': 'a', 'epochs': 100, 'format': 'onnx'}"},
        {"ultralytics", false, "{'model': 'last.pt'}", "{'model': 'last.pt', 'resume': true}"},
        {"ultralytics", false, "{}", "{'classes': [0]}"},
        {"torchtitan", true, "{}", "{'job': {'dump_folder': 'a'}, 'checkpoint': {'enable': true}}"},
        {"torchtitan", false, "{'checkpoint': {'initial_load_path': 'a'}}",
         "{'checkpoint': {'initial_load_path': 'a', 'enable': true}}"},
        {"torchtune", true, "{'checkpointer': {}}",
         "{'output_dir': 'a', 'checkpointer': {'output_dir': '${output_dir}'}}"},
        {"torchtune", false,
         "{'output_dir': 'a', 'checkpointer': {'checkpoint_dir': '${output_dir}'}}",
         "{'output_dir': 'b', 'checkpointer': {'checkpoint_dir': '${output_dir}'}}"},
        {"nanogpt", true, "{}", "{'out_dir': 'a', 'wandb_log': true}"},
        {"nanogpt", false, "{}", "{'eval_iters': 20}"},
        {"nanogpt", false, "{'init_from': 'resume', 'out_dir': 'a'}", "{'init_from': 'resume'}"},
        {"mmengine", true, "{}", "{'resume': true, 'work_dir': 'a'}"},
        {"mmengine", false, "{'load_from': 'a'}", "{'load_from': 'a', 'resume': true}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        if (is_one_run(cases[i].profile, quoted("%s", cases[i].a), quoted("%s", cases[i].b)) !=
            cases[i].is_same)
            fail_msg("%s: %s and %s", cases[i].profile, cases[i].a, cases[i].b);
}

static void a_budget_holds_only_if_the_run_ends_there(void **state)
{
    (void)state;
    static const struct {
        const char *profile;
        const char *model;
        double amount;
    } cases[] = {
        {"transformers", "{'max_steps': -1, 'warmup_steps': 9, 'logging_steps': 5}", 3},
        {"transformers",
         "{'command': ['t', '--num_train_epochs', '{epochs}', '--save_steps', '9']}", 3},
        {"transformers", "{'command': ['t', '--num_train_epochs', '10']}", 0},
        {"transformers", "{'command': 't --max-steps=500'}", 0},
        {"transformers", "{'args': ['--epochs', 10]}", 0},
        {"transformers", "{'num_epochs': 10}", 0},
        {"transformers", "{'max_steps': '1e4'}", 0},
        {"transformers", "{'training_args': {'numTrainEpochs': 10}}", 0},
        {"transformers", "{'num_train_epochs': 5, 'ppo': {'epochs': 4}}", 5},
        {"torchtitan", "{'command': ['t', '--training.steps', '50']}", 0},
        {"nanogpt", "{'command': ['t', '--max_iters=50']}", 0},
        {"nanogpt", "{'eval_iters': 5, 'lr_decay_iters': 9}", 600000},
        {"timm", "{'warmup_epochs': 3, 'cooldown_epochs': 0, 'lr_cycle_limit': 1}", 300},
        {"timm", "{'epochs': 30, 'cooldown_epochs': 10}", 0},
        {"timm", "{'cooldown_epochs': 10}", 0},
        {"timm", "{'epochs': 30, 'lr_cycle_limit': 3}", 0},
        {"timm", "{'epochs': 30, 'sched': 'step', 'warmup_prefix': true}", 0},
        {"timm", "{'epochs': 30, 'sched': 'step', 'cooldown_epochs': 10}", 30},
        {"ultralytics", "{'epochs': 50, 'time': 2}", 0},
        {"ultralytics", "{'epochs': 50, 'time': null}", 50},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const json_t *request = request_for(cases[i].profile, quoted("%s", cases[i].model));
        const struct budget budget = identify(catalog_with(NULL), request).budget;
        if (budget.amount != cases[i].amount || (budget.unit == UNIT_NONE) != (budget.amount == 0))
            fail_msg("%s: %s has the budget %g", cases[i].profile, cases[i].model, budget.amount);
    }
}

/* A change here changes IDs that teams have stored. That is allowed only to mend a false hit or a
 * stored secret, and must be listed in CHANGELOG.md. Any other rule needs a profile of a new name.
 */
static void the_id_rules_are_frozen(void **state)
{
    (void)state;
    static const char *const digests[][2] = {
        {"default", "986a24222cee"},     {"lightning", "73caeea2f355"},
        {"mmengine", "7b068b2d74c8"},    {"nanogpt", "a4018c8b9554"},
        {"timm", "9d796a21a9c6"},        {"torchtitan", "8109dc94b2c5"},
        {"torchtune", "ccaa4a10c9f7"},   {"transformers", "8f2e70767ab3"},
        {"ultralytics", "2adbd6db8444"}, {"clgen", "56bf31450fd9"},
        {"lingvo", "2f419087c6bc"},
    };
    for (size_t i = 0; i < ARRAY_LEN(digests); i++) {
        const json_t *document = profile_document(catalog_find(catalog_with(NULL), digests[i][0]));
        json_t *kinds = scope_json(test_scope(), json_deep_copy(member_get(document, "kinds")));
        json_object_del(member_get(kinds, "model"), "schedule");
        json_object_del(member_get(kinds, "model"), "resume");
        json_object_del(member_get(kinds, "model"), "horizon");
        json_object_del(member_get(kinds, "model"), "facets");
        json_object_del(member_get(kinds, "model"), "quiet");
        const struct id id = id_of(bytes_of(test_text(kinds)));
        assert_string_equal(id_short(&id).text, digests[i][1]);
    }
}

static void the_examples_are_recognized(void **state)
{
    (void)state;
    for (const char *const *path = test_glob(test_source("examples/configs/*")); *path; path++) {
        const char *name = example_profile(*path);
        const struct experiment own = identify(catalog_with(NULL), request_for(name, load(*path)));
        assert_quoted(own.warnings, "[]");
        assert_int_not_equal(own.budget.unit, UNIT_NONE);

        const struct experiment other =
            identify(catalog_with(NULL), request_for("default", load(*path)));
        assert_contains(member_text(json_array_get(other.warnings, 0), "detail"), name);
    }
}

static void every_real_config_gets_an_id_or_advice(void **state)
{
    (void)state;
    const char *pattern = scope_format(test_scope(), "%s/*.[jy]*", test_public("configs"));
    for (const char *const *path = test_glob(pattern); *path; path++) {
        const json_t *model = load(*path);
        const struct profile *profile;
        for (size_t i = 0; (profile = catalog_nth(catalog_with(NULL), i)); i++) {
            const json_t *request = request_for(profile_name(profile), model);
            if (!json_is_object(model))
                assert_contains(refusal(catalog_with(NULL), request).message, "must be an object");
            else if (profile_extends(profile, "clgen"))
                assert_contains(refusal(catalog_with(NULL), request).message, "no such field");
            else if (strstr(*path, "hydra-output-config"))
                assert_contains(refusal(catalog_with(NULL), request).message, "resolve the config");
            else if (strstr(*path, "hydra-experiment"))
                assert_contains(refusal(catalog_with(NULL), request).message, "give it composed");
            else
                assert_non_null(identify(catalog_with(NULL), request).nodes[STAGE_RUN]);
        }
    }
}

int run_framework_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_is_the_short_config_that_it_came_from),
        cmocka_unit_test(a_placeholder_in_a_dump_is_refused),
        cmocka_unit_test(only_what_cannot_change_the_weights_is_cleared),
        cmocka_unit_test(a_budget_holds_only_if_the_run_ends_there),
        cmocka_unit_test(the_id_rules_are_frozen),
        cmocka_unit_test(the_examples_are_recognized),
        cmocka_unit_test(every_real_config_gets_an_id_or_advice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
