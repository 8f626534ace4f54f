#include "unit/identity.h"

#include "config/members.h"
#include "reuse/verdict.h"

#include <math.h>

static struct progress progress_of(const struct experiment *experiment)
{
    struct progress progress = {0};
    schedule_judge(test_scope(), experiment->profile, experiment->nodes[STAGE_MODEL]->config,
                   progress.schedules);
    return progress;
}

static struct limit judge(const struct catalog *catalog, const char *profile, const json_t *model,
                          enum unit unit)
{
    const struct experiment experiment = identify(catalog, request_for(profile, model));
    return progress_of(&experiment).schedules[unit].by_rules;
}

static void every_schedule_vector_holds(void **state)
{
    (void)state;
    const json_t *vectors = test_json_lines(test_source("tests/vectors/schedules.jsonl"));
    assert_true(json_array_size(vectors) > 10);
    for (size_t i = 0; i < json_array_size(vectors); i++) {
        const json_t *vector = json_array_get(vectors, i);
        json_t *model = member_get(vector, "model");
        json_object_set_new(model, "epochs", json_integer(10));
        const struct limit schedule = judge(catalog_with(NULL), "default", model, UNIT_EPOCHS);
        if (schedule.keep != member_bool(vector, "shares", false))
            fail_msg("%s: %s", member_text(vector, "name"), schedule.reason);
        if (schedule.keep == 0)
            assert_contains(schedule.reason, schedule.pointer);
    }
}

/* Returns whether any checkpoint was offered. */
static bool check_reuse(const char *profile, const json_t *vector)
{
    const struct experiment trained =
        identify(catalog_with(NULL), request_for(profile, member_get(vector, "trained")));
    const struct experiment wanted =
        identify(catalog_with(NULL), request_for(profile, member_get(vector, "wanted")));
    const bool is_one_model =
        id_equal(&trained.nodes[STAGE_MODEL]->id, &wanted.nodes[STAGE_MODEL]->id);
    const struct progress progress = progress_of(&wanted);

    double offered = 0;
    double last_identical = 0;
    size_t i;
    const json_t *record;
    json_array_foreach (member_get(vector, "checkpoints"), i, record) {
        const double step = member_number(record, "step", NAN);
        const struct checkpoint checkpoint = {
            .budget = trained.budget,
            .position = {member_number(record, "epoch", NAN), step},
            .resumable = true};
        const enum fit fit =
            fit_of(progress.schedules, &checkpoint, &(struct question){.budget = wanted.budget});
        if (member_bool(record, "identical", false))
            last_identical = step;
        if (is_one_model && (fit == FIT_DONE || fit == FIT_RESUME))
            offered = step;
        if (offered > last_identical)
            fail_msg("%s offers step %g of %s", profile, step, member_text(vector, "name"));
    }
    if (strcmp(profile, "transformers") == 0 && member_bool(vector, "must_find", false))
        assert_int_equal(offered, last_identical);
    return offered > 0;
}

static void only_what_is_bit_identical_is_offered(void **state)
{
    (void)state;
    const json_t *vectors = test_json_lines(test_source("tests/vectors/reuse.jsonl"));
    size_t found = 0;
    const struct profile *profile;
    for (size_t n = 0; (profile = catalog_nth(catalog_with(NULL), n)); n++)
        for (size_t i = 0; !profile_extends(profile, "clgen") && i < json_array_size(vectors); i++)
            found += check_reuse(profile_name(profile), json_array_get(vectors, i));
    assert_true(found >= 12);
}

/* The verdict for one unit: "keep", "keep-tail" and then the field that decided. */
struct judgement {
    const char *profile;
    const char *model;
    enum unit unit;
    const char *expected;
};

static void check_judgements(const struct catalog *catalog, const struct judgement *cases,
                             size_t count)
{
    for (const struct judgement *each = cases; each < cases + count; each++) {
        const struct limit schedule =
            judge(catalog, each->profile, quoted("%s", each->model), each->unit);
        struct buffer text = {.scope = test_scope()};
        buffer_format(&text, "%g", schedule.keep);
        if (schedule.tail.amount > 0)
            buffer_format(&text, "-%g %s", schedule.tail.amount, unit_name(schedule.tail.unit));
        if (schedule.pointer)
            buffer_format(&text, " %s", schedule.pointer);
        if (strcmp(buffer_text(&text), each->expected) != 0)
            fail_msg("%s: %s, not %s: %s", each->model, text.data, each->expected, schedule.reason);
    }
}

static void default_heeds_every_sign(void **state)
{
    (void)state;
    static const struct judgement cases[] = {
        {"default", "{'lr': 0.1}", UNIT_STEPS, "0"},
        {"default", "{'lr_scheduler': 'Constant'}", UNIT_STEPS, "1 /lr_scheduler"},
        {"default", "{'noise_schedule': 'constant'}", UNIT_STEPS, "0"},
        {"default", "{'ppo': {'epochs': 4}, 'max_steps': -1}", UNIT_EPOCHS, "1"},
        {"default", "{'warmup_ratio': 0, 'swa': false, 'loss': 'cosine'}", UNIT_EPOCHS, "1"},
        {"default", "{'scheduler': 'constant', 'o': {'minLR': 0}}", UNIT_EPOCHS, "0 /o/minLR"},
        {"default", "{'warmup': 0.01}", UNIT_EPOCHS, "0 /warmup"},
        {"default", "{'warmup_steps': '10%'}", UNIT_EPOCHS, "0 /warmup_steps"},
        {"default", "{'anneal_lr': true}", UNIT_EPOCHS, "0 /anneal_lr"},
        {"default", "{'cooldown_epochs': 5}", UNIT_EPOCHS, "0 /cooldown_epochs"},
        {"default", "{'milestones': [0.5, 0.75]}", UNIT_EPOCHS, "0 /milestones/0"},
        {"default", "{'milestones': [30, 60]}", UNIT_EPOCHS, "1"},
        {"default", "{'learning_rate': 'lin_7e-4'}", UNIT_EPOCHS, "0 /learning_rate"},
        {"default", "{'lr': {'end': 0, 'start': 0.1}}", UNIT_EPOCHS, "0 /lr/end"},
        {"default", "{'h': [{'type': 'StochasticWeightAveraging'}]}", UNIT_EPOCHS, "0 /h/0/type"},
        {"default", "{'n': '${eval:2 * ${training.num_epochs}}'}", UNIT_EPOCHS, "0 /n"},
        {"default", "{'schedulers': [], 'code': 'a@fix-scheduler', 'world_size': 8}", UNIT_EPOCHS,
         "0 /code"},
    };
    check_judgements(catalog_with(NULL), cases, ARRAY_LEN(cases));
}

static void check_keep(const char *const *members, size_t count, double keep)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *model = quoted("{'epochs': 10, %s}", members[i]);
        const struct limit schedule = judge(catalog_with(NULL), "default", model, UNIT_EPOCHS);
        if (schedule.keep != keep)
            fail_msg("%s: %s", members[i], schedule.reason);
    }
}

static void one_sign_is_enough(void **state)
{
    (void)state;
    static const char *const signs[] = {
        "'n_epochs_decay': 100",
        "'niter_decay': 100",
        "'decay_epoch': 100",
        "'decay_last_epochs': 100",
        "'last_epochs': 100",
        "'t_total': 100",
        "'num_steps': 100",
        "'n_steps': 100",
        "'num_iters': 100",
        "'iterations': 100",
        "'num_iterations': 100",
        "'total_tokens': 100",
        "'time_limit': 100",
        "'max_hours': 100",
        "'div_factor': 100",
        "'num_cycles': 100",
        "'save_total_limit': 100",
        "'stable_ratio': 0.1",
        "'hold_ratio': 0.1",
        "'ema_start': 0.1",
        "'warm_up_proportion': 0.1",
        "'warm_up_pct': 0.1",
        "'warm_ratio': 0.1",
        "'warmup_length': 0.1",
        "'warmup_p': 0.1",
        "'warmupShare': 0.1",
        "'lr_drop': 0.1",
        "'power': 0.1",
        "'lr0': 0.1",
        "'lr_decay_epochs': [0.5, 0.75]",
        "'lr_decay_at': [0.5, 0.75]",
        "'decay_points': [0.5, 0.75]",
        "'decay_steps': [0.5, 0.75]",
        "'target_lr': 0",
        "'stop_lr': 0",
        "'lr_stop': 0",
        "'ending_lr': 0",
        "'lr_decay_to': 0",
        "'end_value': 0",
        "'final_wd': 0",
        "'final_weight_decay': 0",
        "'final_momentum': 0",
        "'cos_decay': true",
        "'use_cos': true",
        "'lr_cos': true",
        "'decay': true",
        "'a': 'SWA'",
        "'a': 'CosineWarmup'",
        "'a': '1cycle'",
        "'a': 'fit_flat_cos'",
        "'a': 'BertAdam'",
        "'a': 'Ranger21'",
        "'decay': 'linear_to_zero'",
        "'lr': {'warmup': 100, 'shape': 'cosine'}",
        "'lr': 'cosine(1e-3)'",
        "'train': {'n_epochs': 5}",
        "'trainer': {'accelerator': 'gpu'}",
        "'micro_batch_size': 2, 'sequence_len': 512",
        "'args': '--lr_scheduler cosine'",
        "'args': ['--min-lr', '0']",
        "'args': ['--num-steps', 9]",
        "'args': [{'min_lr': 0}]",
        "'overrides': ['optim.min_lr=0']",
        "'scheduler_args': 'a'",
        "'num_warmup_steps': 100",
        "'optim': {'warmup_lr': 1e-6}",
        "'warmup_size': 0.1",
        "'lr_schedule': 'constant', 'warmup_cfg': {'min_lr': 0}",
        "'solver': {'BASE_LR': 0.1}",
        "'max_lr': 0.1",
        "'lr_schedule': 'constant', 'eps_start': 1, 'eps_end': 0.05",
        "'kl': {'start': 0, 'end': 1}",
        "'final_mask_ratio': 0.75",
        "'rampup_length': 80",
        "'kl_weight_start': 0, 'kl_weight_max': 1",
        "'temp_from': 1, 'temp_to': 0.1",
        "'initial_sparsity': 0",
        "'total_frames': '1M'",
        "'local_epochs': 5",
        "'a': 'int(epochs/2)'",
        "'lr_schedule': 'constant', 'fed': {'num_rounds': 50}",
        "'num_clients': 10",
        "'max_episodes': 300",
        "'timesteps': '1e6'",
        "'algorithm': 'PPO'",
        "'a': '%num_epochs'",
        "'a': '{{ train.epochs }}'",
        "'a': {'<tag !ref>': '<epochs>'}",
        "'a': '0.8 * max_epochs'",
        "'a': 'epochs - 5'",
        "'scheduler': 'step'",
        "'scheduler': {'name': 'step'}",
        "'scheduler': {'name': 'step', 'step_size': 3, 'then': 'cosine'}",
        "'scheduler': {'name': 'multistep', 'milestones': [1, 0.5]}",
        "'scheduler': {'_target_': 'torch.optim.lr_scheduler.StepLR', 'gamma': 0.5}",
        "'scheduler': {'_target_': 'torch.optim.lr_scheduler.MultiStepLR', 'milestones': [0.5]}",
        "'scheduler': {'_target_': 'my.StepLR', 'step_size': 3}",
        "'cosine_lr_scheduler': {}",
        "'scheduler': {'name': 'constant', 'then': 'b'}",
    };
    check_keep(signs, ARRAY_LEN(signs), 0);
}

static void plain_configs_share(void **state)
{
    (void)state;
    static const char *const plain[] = {
        "'layers': 12, 'final_activation': 'tanh', 'final_norm': true, 'final_layer_dim': 64",
        "'dropout': 0.1, 'final_dropout': 0.2, 'drop_path': 0.1, 'mel': {'power': 2}",
        "'weight_decay': 0.1, 'ema_decay': 0.999, 'ema': {'decay': 0.99}, 'ema_start': 1000",
        "'lr_decay': 0.95, 'decay': 0.9, 'lr_decay_per_epoch': 0.9, 'step_size': 30, 'gamma': 0.1",
        "'lr_decay_epochs': [30, 60], 'lr_decay_epoch': 30, 'decay_epochs': 30, 'lr_drop': 40",
        "'lr_decay_steps': [3000, 6000], 'decay_points': [10, 20], 'lr_decay_factor': 0.1",
        "'gradient_accumulation_steps': 4, 'accum_iter': 2, 'micro_batch_size': 4",
        "'logging_steps': 10, 'save_steps': 500, 'log_every_n_steps': 5, 'save_every_n_epochs': 1",
        "'diffusion_steps': 1000, 'num_train_timesteps': 1000, 'num_inference_steps': 50",
        "'diffusion': {'n_timesteps': 1000, 'n_steps': 9}, 'sampling': {'num_steps': 50}",
        "'sequence_len': 2048, 'max_seq_len': 512, 'max_tokens': 4096, 'max_new_tokens': 64",
        "'warmup_lr': 1e-6, 'warmup_momentum': 0.8, 'warmup_factor': 0.1, 'scheduler': 'constant'",
        "'warm_start': true, 'warmup_steps': 0, 'end_token_id': 2, 'start_epoch': 0, 'round': true",
        "'base_lr': 0.1, 'warmup_epochs': 5, 'lr_schedule': 'constant'",
        "'tags': ['cosine_lr', 'no-annealing'], 'name': 'cosine_decay_ablation'",
        "'wandb': {'group': 'onecycle', 'tags': ['scheduler']}, 'notes': 'swa'",
        "'run': {'name': 'swa'}",
        "'num_frames': 16, 'description': 'ten epochs, then more', 'path': 'runs/epochs/a'",
        "'scheduler': {'_target_': 'torch.optim.lr_scheduler.MultiStepLR', 'milestones': [3, 6]}",
        "'m': {'lr_scheduler': {'class_path': 'ExponentialLR', 'init_args': {'gamma': 0.9}}}",
        "'scheduler': {'name': 'StepLR', 'step_size': 3, 'gamma': 0.5}, 'warmup_epochs': 1",
        "'transforms': {'swa': false, 'crop': 4}",
        "'lr': '1e-3', 'a': {'lr': '${lr}'}, 'b': {'lr': {'backbone': 1e-5, 'head': 1e-3}}",
        "'decay_steps': null, 't_max': null, 'scheduler': {}",
        "'lr_scheduler': {'name': 'constant'}",
        "'optim': {'scheduler': {'type': 'constant', 'warmup_steps': 100}}",
        "'args': ['--lr', 0.1, 'data'], 'init_args': {'width': 3}, 'prompt': 'min_lr=0 it is'",
    };
    check_keep(plain, ARRAY_LEN(plain), 1);
}

static void a_command_is_read_like_a_config(void **state)
{
    (void)state;
    static const struct judgement cases[] = {
        {"team", "{'command': ['t.py', '--lr', '0.1', '--epochs', '{epochs}', '-v']}", UNIT_EPOCHS,
         "1"},
        {"team", "{'command': ['t.py', '--lr-scheduler', 'constant']}", UNIT_EPOCHS, "1"},
        {"default", "{'command': ['t.py', '--lr-scheduler', 'constant']}", UNIT_EPOCHS,
         "0 /command"},
        {"team", "{'command': ['t.py', '--lr-scheduler', 'cosine']}", UNIT_EPOCHS, "0 /command"},
        {"team", "{'command': ['t.py', '--warmup_ratio=0.1']}", UNIT_EPOCHS, "0 /command"},
        {"team", "{'command': ['t.py', '--cos-lr']}", UNIT_EPOCHS, "0 /command"},
        {"team", "{'command': ['t.py', '--epochs', '10']}", UNIT_EPOCHS, "0 /command"},
        {"team", "{'command': 't --epochs {epochs} --steps {steps}'}", UNIT_EPOCHS, "1"},
        {"team", "{'command': 't --epochs {epochs} --period={epochs}'}", UNIT_EPOCHS, "0 /command"},
        {"transformers",
         "{'lr_scheduler_type': 'warmup_stable_decay', 'lr_scheduler_kwargs': {'num_decay_steps': "
         "9}, 'command': ['--lr_scheduler_kwargs', '{\\\"num_decay_steps\\\": 900}']}",
         UNIT_STEPS, "0 /command"},
        {"default", "{'command': ['sh', '-c', 't.py +optim.sched=\\\"poly\\\"']}", UNIT_EPOCHS,
         "0 /command"},
        {"transformers",
         "{'lr_scheduler_type': 'constant', 'command': ['--lr_scheduler_type', 'linear']}",
         UNIT_EPOCHS, "0 /command"},
        {"torchtune", "{'command': ['tune', 'lr_scheduler._component_=c']}", UNIT_EPOCHS,
         "0 /command"},
        {"lightning", "{'schedulers': [], 'command': ['--model.min_lr', '0']}", UNIT_EPOCHS,
         "0 /command"},
    };
    check_judgements(catalog_with_team("{'schedule': [{'keep': 1}]}"), cases, ARRAY_LEN(cases));
}

#define CONSTANT "'lr_scheduler_type': 'constant'"
#define OBSERVED "'schedulers': [], 'objects': {'optimizers': []}, 'trainer': {'callbacks': ["
#define STEP_LR "{'class_path': 'torch.optim.lr_scheduler.StepLR', 'init_args': {'step_size': 3}}"

static void each_framework_knows_its_schedules(void **state)
{
    (void)state;
    static const struct judgement cases[] = {
        {"transformers", "{}", UNIT_EPOCHS, "0 /lr_scheduler_type"},
        {"transformers", "{" CONSTANT ", 'model_config': {'t_max': 1}, 'base_model': 'a/annealed'}",
         UNIT_STEPS, "1 /lr_scheduler_type"},
        {"transformers", "{" CONSTANT ", 'warmup_ratio': 0.1}", UNIT_STEPS, "1 /lr_scheduler_type"},
        {"transformers", "{" CONSTANT ", 'warmup_steps': 0.1}", UNIT_STEPS, "1 /lr_scheduler_type"},
        {"transformers", "{'lr_scheduler_type': 'constant_with_warmup', 'warmup_ratio': 0.1}",
         UNIT_STEPS, "0 /warmup_ratio"},
        {"transformers",
         "{" CONSTANT ", 'warmup_ratio': 0.1, 'command': '--lr_scheduler_type inverse_sqrt'}",
         UNIT_STEPS, "0 /warmup_ratio"},
        {"transformers", "{" CONSTANT ", 'eval_strategy': 'epoch'}", UNIT_STEPS,
         "1-1 steps /eval_strategy"},
        {"transformers", "{" CONSTANT ", 'eval_strategy': 'steps', 'logging_steps': 0.1}",
         UNIT_EPOCHS, "0 /logging_steps"},
        {"transformers", "{" CONSTANT ", 'load_best_model_at_end': true}", UNIT_EPOCHS,
         "0 /load_best_model_at_end"},
        {"transformers", "{" CONSTANT ", 'finetuning_type': 'lora', 'stage': 'sft'}", UNIT_EPOCHS,
         "1 /lr_scheduler_type"},
        {"lightning", "{'lr_scheduler': " STEP_LR "}", UNIT_EPOCHS, "0 /lr_scheduler"},
        {"lightning",
         "{'schedulers': [], 'trainer': {'callbacks': [{'class_path': 'ModelCheckpoint', "
         "'init_args': {'monitor': 'a'}}]}}",
         UNIT_EPOCHS, "1 /schedulers"},
        {"nanogpt", "{'always_save_checkpoint': false}", UNIT_STEPS, "0 /always_save_checkpoint"},
        {"transformers", "{" CONSTANT ", 'deepspeed': 'ds.json'}", UNIT_EPOCHS, "0 /deepspeed"},
        {"transformers", "{" CONSTANT ", 'objects': {'lr_scheduler': {'a': 1}}}", UNIT_EPOCHS,
         "0 /objects/lr_scheduler"},
        {"transformers", "{'lr_scheduler_type': 'warmup_stable_decay'}", UNIT_STEPS,
         "0 /lr_scheduler_type"},
        {"transformers",
         "{'lr_scheduler_type': 'warmup_stable_decay', 'lr_scheduler_kwargs': "
         "{'num_decay_steps': 9, 'num_stable_steps': 50}}",
         UNIT_STEPS, "1 /lr_scheduler_type"},
        {"lightning", "{'lr_scheduler': null, 'optimizer': {'class_path': 'SGD'}}", UNIT_EPOCHS,
         "0"},
        {"lightning", "{'schedulers': []}", UNIT_STEPS, "1 /schedulers"},
        {"lightning", "{'schedulers': [" STEP_LR "]}", UNIT_EPOCHS, "1 /schedulers/0"},
        {"lightning", "{'schedulers': [" STEP_LR ", {'class_path': 'OneCycleLR'}]}", UNIT_EPOCHS,
         "0 /schedulers/1"},
        {"lightning", "{'optimizer': 'SGD', 'lr_scheduler': " STEP_LR "}", UNIT_EPOCHS,
         "1 /lr_scheduler"},
        {"lightning",
         "{'schedulers': [], 'trainer': {'callbacks': [{'class_path': "
         "'lightning.pytorch.callbacks.StochasticWeightAveraging'}]}}",
         UNIT_EPOCHS, "0 /trainer/callbacks/0"},
        {"lightning",
         "{'optimizer': 'SGD', 'lr_scheduler': " STEP_LR
         ", 'trainer': {'callbacks': [{'class_path': 'EarlyStopping'}, {'class_path': "
         "'my.Late'}]}}",
         UNIT_EPOCHS, "0 /trainer/callbacks/1"},
        {"lightning", "{" OBSERVED "{'class_path': 'my.Late'}]}}", UNIT_EPOCHS, "1 /schedulers"},
        {"lightning", "{" OBSERVED "{'class_path': 'StochasticWeightAveraging'}]}}", UNIT_EPOCHS,
         "0 /trainer/callbacks/0/class_path"},
        {"timm", "{'sched': 'step', 'lr_base_scale': 'linear'}", UNIT_EPOCHS, "1 /sched"},
        {"torchtune", "{'a': {'_component_': 't.get_cosine_schedule_with_warmup'}}", UNIT_EPOCHS,
         "0 /a/_component_"},
        {"torchtune", "{'early_exit_loss': {'curriculum': 't.Gradual'}}", UNIT_EPOCHS,
         "0 /early_exit_loss/curriculum"},
        {"mmengine",
         "{'default_hooks': {'param_scheduler': {'type': 'ParamSchedulerHook'}, 'sampler_seed': "
         "{'type': 'DistSamplerSeedHook'}}}",
         UNIT_EPOCHS, "1 /param_scheduler"},
        {"mmengine", "{'default_hooks': {'param_scheduler': {'type': 'YOLOv5ParamSchedulerHook'}}}",
         UNIT_EPOCHS, "0 /default_hooks/param_scheduler"},
        {"mmengine", "{'default_hooks': {'a': {'type': 'YOLOXModeSwitchHook'}}}", UNIT_EPOCHS,
         "0 /default_hooks/a"},
        {"lightning", "{'schedulers': [], 'trainer': {'max_epochs': 5, 'max_steps': 9}}",
         UNIT_EPOCHS, "0 /trainer/max_steps"},
        {"timm", "{}", UNIT_EPOCHS, "0 /sched"},
        {"timm", "{'sched': 'step'}", UNIT_EPOCHS, "1 /sched"},
        {"timm", "{'sched': 'step', 'lr_noise': [0.4, 0.9]}", UNIT_EPOCHS, "0 /lr_noise"},
        {"ultralytics", "{'lrf': 1, 'close_mosaic': 0}", UNIT_EPOCHS, "0 /lrf"},
        {"torchtitan", "{}", UNIT_STEPS, "0 /lr_scheduler/decay_ratio"},
        {"torchtitan", "{'lr_scheduler': {'decay_ratio': 0.25}}", UNIT_STEPS,
         "0.75 /lr_scheduler/decay_ratio"},
        {"torchtitan", "{'lr_scheduler': {'total_steps': 900}}", UNIT_STEPS,
         "1 /lr_scheduler/total_steps"},
        {"torchtune", "{'model': {'_component_': 'm'}, 'max_steps_per_epoch': 9}", UNIT_EPOCHS,
         "1 /lr_scheduler"},
        {"torchtune", "{'lr_scheduler': {'num_warmup_steps': 9}}", UNIT_EPOCHS, "0 /lr_scheduler"},
        {"nanogpt", "{}", UNIT_STEPS, "1 /lr_decay_iters"},
        {"nanogpt", "{'lr_decay_iters': '${max_iters}'}", UNIT_STEPS, "0 /lr_decay_iters"},
        {"mmengine", "{'train_cfg': {'max_iters': 9}}", UNIT_STEPS, "1 /param_scheduler"},
        {"mmengine", "{'param_scheduler': {'type': 'PolyLR', 'end': 90}}", UNIT_STEPS,
         "1 /param_scheduler"},
        {"mmengine", "{'param_scheduler': [{'type': 'LinearLR', 'end': 5}, {'type': 'StepLR'}]}",
         UNIT_EPOCHS, "0 /param_scheduler/1"},
        {"mmengine", "{'custom_hooks': [{'type': 'Mine'}]}", UNIT_EPOCHS, "0 /custom_hooks/0"},
    };
    check_judgements(catalog_with(NULL), cases, ARRAY_LEN(cases));
}

static void a_team_can_overrule_a_sign(void **state)
{
    (void)state;
    const struct catalog *catalog =
        catalog_with_team("{'defaults': {'/heads/*/schedule': 'cosine'}, 'schedule': ["
                          " {'fields': '/scheduler', 'has': {'/name': {'is': ['wsd']}}, 'keep': 1,"
                          "  'tail': {'epochs': '/scheduler/decay'}},"
                          " {'fields': '/polish', 'on': true, 'tail': {'steps': 100}}]}");
    static const struct judgement cases[] = {
        {"team", "{'scheduler': {'name': 'wsd', 'decay': 2}}", UNIT_STEPS, "1-2 epochs /scheduler"},
        {"team", "{'scheduler': {'name': 'wsd'}}", UNIT_EPOCHS, "0 /scheduler"},
        {"team", "{'scheduler': {'name': 'other'}}", UNIT_EPOCHS, "0 /scheduler"},
        {"team", "{'polish': true}", UNIT_EPOCHS, "1-100 steps /polish"},
        {"team", "{'polish': true}", UNIT_STEPS, "0"},
        {"team", "{'scheduler': {'name': 'wsd', 'decay': 2}, 'polish': 1}", UNIT_EPOCHS,
         "0 /polish"},
        {"team", "{'heads': [{'schedule': 'cosine'}]}", UNIT_EPOCHS, "0 /heads/0/schedule"},
    };
    check_judgements(catalog, cases, ARRAY_LEN(cases));
    assert_int_not_equal(schedule_rules_hash(catalog_find(catalog, "team")),
                         schedule_rules_hash(catalog_find(catalog_with_team("{}"), "team")));
}

static double limit_between(const char *profile, const char *model, struct budget a, double b)
{
    const struct experiment experiment =
        identify(catalog_with(NULL), request_for(profile, quoted("%s", model)));
    return sharing_limit(progress_of(&experiment).schedules, &(struct declaration){0}, a,
                         (struct budget){a.unit, b}, NAN);
}

static void some_limits_depend_on_the_budget_itself(void **state)
{
    (void)state;
    /* torchtitan cuts a warm-up to the length of the run. */
    const char *titan = "{'lr_scheduler': {'decay_ratio': 0}}";
    assert_true(limit_between("torchtitan", titan, (struct budget){UNIT_STEPS, 199}, 900) == 0);
    assert_true(limit_between("torchtitan", titan, (struct budget){UNIT_STEPS, 200}, 900) == 200);

    const char *evaluated = "{" CONSTANT ", 'eval_strategy': 'epoch'}";
    assert_true(limit_between("transformers", evaluated, (struct budget){UNIT_EPOCHS, 2.5}, 9) ==
                2);
    assert_true(limit_between("transformers", evaluated, (struct budget){UNIT_EPOCHS, 3}, 9) == 3);
}

static void no_real_config_with_a_decay_shares_under_default(void **state)
{
    (void)state;
    static const char *const patterns[] = {
        "axolotl-*.y*ml", "composer-*", "custom-*",       "hf-args-*", "lightning-*",
        "neox-*",         "rlzoo-a2c*", "ultralytics-a*", "timm-*",    "torchtune-*lora*",
    };
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
        const char *pattern =
            scope_format(test_scope(), "%s/%s", test_public("configs"), patterns[i]);
        for (const char *const *path = test_glob(pattern); *path; path++)
            if (judge(catalog_with(NULL), "default", load(*path), UNIT_EPOCHS).keep != 0)
                fail_msg("%s shares", *path);
    }
}

int run_schedule_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schedule_vector_holds),
        cmocka_unit_test(only_what_is_bit_identical_is_offered),
        cmocka_unit_test(default_heeds_every_sign),
        cmocka_unit_test(one_sign_is_enough),
        cmocka_unit_test(plain_configs_share),
        cmocka_unit_test(a_command_is_read_like_a_config),
        cmocka_unit_test(each_framework_knows_its_schedules),
        cmocka_unit_test(a_team_can_overrule_a_sign),
        cmocka_unit_test(some_limits_depend_on_the_budget_itself),
        cmocka_unit_test(no_real_config_with_a_decay_shares_under_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
