/* On what basis a checkpoint serves another budget, and what a framework's resume does. */
#include "unit/identity.h"

#include "store/queries/schedules.h"

#define CONSTANT "'lr_scheduler_type': 'constant'"

static struct schedule judge(const char *profile, const char *model, enum unit unit)
{
    static const struct catalog *catalog;
    if (!catalog)
        catalog = catalog_with(
            quoted("{'plain': {'kinds': {'model': {'clear': ['/log']}}},"
                   " 'own': {'kinds': {'model': {'schedule': ["
                   "  {'fields': '/shape', 'is': ['flat'], 'keep': 1},"
                   "  {'fields': '/scheduler/decay', 'tail': {'fraction': '/scheduler/decay'}}]}}},"
                   " 'all': {'kinds': {'model': {'schedule': [{'keep': 0.5}]}}},"
                   " 'fork': {'extends': 'nanogpt', 'kinds': {'model': {'resume': [{'kind': "
                   "'exact'}]}}}}"));
    const struct node *node = model_of(catalog, profile, quoted("%s", model));
    struct schedule schedules[UNIT_NONE];
    schedule_judge(test_scope(), catalog_find(catalog, node->rules), node->config, schedules);
    return schedules[unit];
}

static void a_program_needs_a_basis(void **state)
{
    (void)state;
    static const struct {
        const char *profile;
        const char *model;
        double by_rules;
        bool rests_on_profile;
        double if_budget_free;
    } cases[] = {
        {"default", "{'lr': 0.1}", 1, false, 1},
        {"default", "{'lr_schedule': 'cosine', 'warmup': 0.1}", 0, false, 1},
        {"default", "{'lr_schedule': 'constant', 'code': {'a.py': 'label'}}", 0, false, 1},
        {"default", "{'command': 't --epochs {epochs} --again {epochs}'}", 0, false, 1},
        {"default", "{'horizon': '${epochs}', 'code': 'v1'}", 0, false, 0},
        {"plain", "{'lr_schedule': 'constant', 'code': 'v1'}", 0, false, 1},
        {"own", "{'lr_schedule': 'constant', 'code': 'v1'}", 0, false, 1},
        {"own", "{'shape': 'flat', 'warmup_steps': 9, 'code': 'v1'}", 1, true, 1},
        {"own", "{'shape': 'flat', 'min_lr': 0, 'code': 'v1'}", 0, true, 1},
        {"own", "{'scheduler': {'decay': 0.25}, 'code': 'v1'}", 0, false, 0.75},
        {"all", "{'lr_schedule': 'constant', 'code': 'v1'}", 0.5, true, 0.5},
        {"all", "{'min_lr': 0}", 0, false, 0.5},
        {"transformers", "{" CONSTANT ", 'code': 'v1'}", 1, true, 1},
        {"transformers", "{" CONSTANT ", 'config': {'min_lr': 0}}", 0, true, 1},
        {"transformers", "{'code': 'v1'}", 0, true, 0},
        {"transformers", "{" CONSTANT ", 'command': 't --lr_scheduler_type cosine'}", 0, true, 0},
        {"transformers", "{" CONSTANT ", 'eval_strategy': 'steps', 'eval_steps': 0.1}", 0, true, 0},
        {"transformers", "{'lr_scheduler_type': 'inverse_sqrt', 'warmup_ratio': 0.1}", 0, true, 0},
        {"transformers", "{'lr_scheduler_type': 'inverse_sqrt', 'warmup_steps': 0.1}", 0, true, 0},
        {"transformers",
         "{" CONSTANT ", 'deepspeed': {'zero_optimization': {}, 'scheduler': {'type': 'a'}}}", 0,
         true, 0},
        {"lightning", "{'code': 'v1'}", 0, true, 1},
        {"lightning", "{'schedulers': [], 'model': {'anneal': true}}", 0, true, 1},
        {"lightning", "{'schedulers': [{'class_path': 'OneCycleLR'}]}", 0, true, 0},
        {"lightning", "{'schedulers': [], 'trainer': {'max_time': '00:01:00:00'}}", 0, true, 0},
        {"lightning",
         "{'schedulers': [], 'objects': {'a': 1}, 'trainer': {'callbacks': [{'class_path': "
         "'StochasticWeightAveraging'}]}}",
         0, true, 0},
        {"lightning", "{'schedulers': [{'class_path': 'LambdaLR'}], 'objects': {'a': 1}}", 0, true,
         1},
        {"timm", "{}", 0, true, 0},
        {"ultralytics", "{}", 0, true, 0},
        {"torchtitan", "{'lr_scheduler': {'decay_ratio': 0.25}, 'code': 'v1'}", 0.75, true, 0.75},
        {"torchtune", "{'lr_scheduler': {'_component_': 'a'}}", 0, true, 0},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct schedule found = judge(cases[i].profile, cases[i].model, UNIT_EPOCHS);
        if (found.by_rules.keep != cases[i].by_rules ||
            (found.by_rules.keep > 0 && found.rests_on_profile != cases[i].rests_on_profile) ||
            found.if_budget_free.keep != cases[i].if_budget_free)
            fail_msg("%s: %s: %s; if budget-free, %s", cases[i].profile, cases[i].model,
                     found.by_rules.reason, found.if_budget_free.reason);
    }
    assert_true(judge("default", "{'code': 'v1'}", UNIT_STEPS).if_budget_free.keep == 1);
}

static void each_framework_knows_what_its_resume_does(void **state)
{
    (void)state;
    static const struct {
        const char *profile;
        const char *model;
        enum unit unit;
        enum resume_kind expected;
    } cases[] = {
        {"default", "{'streaming': true}", UNIT_STEPS, RESUME_UNKNOWN},
        {"timm", "{'sched': 'step'}", UNIT_EPOCHS, RESUME_RANDOM},
        {"timm", "{'sched': 'plateau'}", UNIT_EPOCHS, RESUME_LOSSY},
        {"timm", "{'command': ['train.py', '--sched', 'plateau']}", UNIT_EPOCHS, RESUME_LOSSY},
        {"timm", "{'command': 'train.py --no-resume-opt'}", UNIT_EPOCHS, RESUME_LOSSY},
        {"nanogpt", "{}", UNIT_STEPS, RESUME_LOSSY},
        {"fork", "{}", UNIT_STEPS, RESUME_EXACT},
        {"transformers", "{}", UNIT_EPOCHS, RESUME_UNKNOWN},
        {"transformers", "{'eval_strategy': 'epoch'}", UNIT_EPOCHS, RESUME_RANDOM},
        {"transformers", "{'eval_strategy': 'epoch', 'lr_scheduler_type': 'reduce_lr_on_plateau'}",
         UNIT_EPOCHS, RESUME_LOSSY},
        {"transformers", "{'mlm_probability': 0.15}", UNIT_EPOCHS, RESUME_RANDOM},
        {"transformers", "{'dataloader_persistent_workers': true}", UNIT_EPOCHS, RESUME_RANDOM},
        {"transformers", "{'mlm': true, 'data': {'streaming': true}}", UNIT_STEPS, RESUME_LOSSY},
        {"transformers", "{'ignore_data_skip': true}", UNIT_STEPS, RESUME_LOSSY},
        {"transformers", "{'code': {'--streaming': 'label'}}", UNIT_STEPS, RESUME_UNKNOWN},
        {"lightning", "{}", UNIT_EPOCHS, RESUME_RANDOM},
        {"lightning", "{}", UNIT_STEPS, RESUME_LOSSY},
        {"torchtune", "{'gradient_accumulation_steps': 1}", UNIT_EPOCHS, RESUME_RANDOM},
        {"torchtune", "{'gradient_accumulation_steps': 8}", UNIT_EPOCHS, RESUME_LOSSY},
        {"torchtitan", "{}", UNIT_STEPS, RESUME_RANDOM},
        {"torchtitan", "{'checkpoint': {'exclude_from_loading': ['dataloader']}}", UNIT_STEPS,
         RESUME_LOSSY},
        {"mmengine", "{}", UNIT_EPOCHS, RESUME_RANDOM},
        {"mmengine", "{'custom_hooks': [{'type': 'EarlyStoppingHook'}]}", UNIT_EPOCHS,
         RESUME_LOSSY},
        {"ultralytics", "{}", UNIT_EPOCHS, RESUME_LOSSY},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct schedule found = judge(cases[i].profile, cases[i].model, cases[i].unit);
        if (found.resume != cases[i].expected ||
            (found.resume == RESUME_UNKNOWN) != (*found.resume_reason == '\0'))
            fail_msg("%s: %s: %s", cases[i].profile, cases[i].model, found.resume_reason);
    }
}

static void a_stored_schedule_is_read_back_whole(void **state)
{
    (void)state;
    const char *model = "{'lr_scheduler': {'decay_ratio': 0.25}, 'min_lr': 0}";
    const struct schedule judged[] = {judge("torchtitan", model, UNIT_EPOCHS),
                                      judge("torchtitan", model, UNIT_STEPS)};
    struct bytes packed = schedules_pack(test_scope(), judged);
    struct schedule read[UNIT_NONE];
    assert_true(schedules_unpack(packed, read));
    assert_true(read[UNIT_STEPS].by_rules.keep == 0 &&
                read[UNIT_STEPS].if_budget_free.keep == 0.75);
    assert_true(read[UNIT_STEPS].if_budget_free.shortest.amount == 200);
    assert_true(read[UNIT_STEPS].rests_on_profile);
    assert_int_equal(read[UNIT_STEPS].resume, RESUME_RANDOM);
    assert_string_equal(read[UNIT_STEPS].resume_reason, judged[UNIT_STEPS].resume_reason);
    while (packed.size--)
        assert_false(schedules_unpack(packed, read));
}

int run_basis_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_needs_a_basis),
        cmocka_unit_test(each_framework_knows_what_its_resume_does),
        cmocka_unit_test(a_stored_schedule_is_read_back_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
