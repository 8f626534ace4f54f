/* Makes the config that expid/transformers/identity.py makes. Change the two together. */
#include "base/buffer.h"
#include "cli/launch/counted.h"
#include "cli/launch/trainer_dir.h"
#include "cli/output/print.h"
#include "cli/project/code.h"
#include "cli/project/inputs.h"
#include "cli/remote/submit.h"
#include "config/formats/document.h"
#include "config/members.h"
#include "config/tree.h"

#include <fnmatch.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

struct adoption {
    struct invocation *call;
    struct remote remote;
    json_t *request; /* but for its model */
    json_t *told;    /* the fields that the user gave */
    json_t *counted;
    json_t *adopted;
    json_t *left_out;
};

static bool is_text(const json_t *object, const char *name, const char *text)
{
    return member_text(object, name) && strcmp(member_text(object, name), text) == 0;
}

/* Any other path is a warm start, and counts. For this one, resumed_from finds what came before. */
static bool resumes_own_checkpoint(const json_t *arguments)
{
    SCOPE(scope);
    const char *directory = member_text(arguments, "output_dir");
    const char *path = member_text(arguments, "resume_from_checkpoint");
    return directory && path &&
           strcmp(dirname(scope_text(&scope, bytes_of(path))),
                  dirname(scope_format(&scope, "%s/checkpoint", directory))) == 0;
}

/* The arguments that were given, without what TrainingArguments keeps beside them. */
static json_t *dump_arguments(struct scope *scope, json_t *attributes)
{
    static const char left_out[] = "@(_*|distributed_state|mixed_precision|fsdp_plugin_args|"
                                   "deepspeed_plugin|hf_deepspeed_config|?(push_to_)hub_token)";
    json_t *dump = scope_json(scope, json_object()), *value;
    const char *name;
    json_object_foreach (attributes, name, value) {
        if (fnmatch(left_out, name, FNM_EXTMATCH) == 0)
            continue;
        if (fnmatch("*_token", name, 0) == 0 && json_is_string(value))
            json_object_set_new(dump, name,
                                json_string(inputs_text_digest(scope, tree_bytes(value))));
        else
            json_object_set(dump, name, value);
    }
    if (resumes_own_checkpoint(dump))
        json_object_del(dump, "resume_from_checkpoint");
    return dump;
}

static bool load_deepspeed(struct scope *scope, json_t *config, struct error *err)
{
    json_t *settings;
    if (!member_text(config, "deepspeed"))
        return true;
    if (!document_load(scope, member_text(config, "deepspeed"), &settings, err))
        return error_wrap(err, "its DeepSpeed config counts; adopt from where it was trained");
    json_object_set(config, "deepspeed", settings);
    return true;
}

static bool load_model_config(struct scope *scope, const char *checkpoint, json_t *fields,
                              struct error *err)
{
    const char *path = scope_format(scope, "%s/config.json", checkpoint);
    json_t *config;
    if (access(path, F_OK) != 0)
        return true;
    if (!document_load(scope, path, &config, err))
        return false;
    json_object_del(config, "transformers_version");
    json_object_del(config, "use_cache");
    if (is_text(config, "problem_type", "single_label_classification"))
        json_object_del(config, "problem_type");
    json_object_set(fields, "model_config", config);
    return true;
}

/* What `accelerate launch` and the visible GPUs decided. */
static void add_launcher_settings(const json_t *arguments, json_t *fields)
{
    SCOPE(scope);
    const json_t *told = member_get(fields, "objects");
    json_t *objects = scope_json(&scope, told ? json_deep_copy(told) : json_object());
    const char *stated = member_bool(arguments, "bf16", false)   ? "bf16"
                         : member_bool(arguments, "fp16", false) ? "fp16"
                                                                 : "no";
    if (member_number(arguments, "_n_gpu", 0) > 1)
        json_object_set(objects, "data_parallel", member_get(arguments, "_n_gpu"));
    if (member_text(arguments, "mixed_precision") && !is_text(arguments, "mixed_precision", stated))
        json_object_set(objects, "mixed_precision", member_get(arguments, "mixed_precision"));
    if (json_object_size(objects))
        json_object_set(fields, "objects", objects);
}

/* Whether there are signs of more than a Trainer with a model, arguments and datasets. */
static bool shows_objects(const struct trainer_checkpoint *checkpoint, const json_t *fields)
{
    const json_t *callbacks = member_get(checkpoint->state, "stateful_callbacks");
    const json_t *ranks = member_get(checkpoint->arguments, "distributed_state");
    return !member_get(fields, "model_config") ||
           json_object_size(callbacks) > (member_get(callbacks, "TrainerControl") ? 1U : 0U) ||
           (is_text(ranks, "distributed_type", "DEEPSPEED") &&
            !member_get(checkpoint->arguments, "deepspeed")) ||
           is_text(ranks, "distributed_type", "FSDP");
}

static bool ask_for_the_rest(const struct adoption *adoption,
                             const struct trainer_checkpoint *checkpoint, const json_t *fields,
                             struct error *err)
{
    static const char advice[] =
        "--fields FILE, which holds as JSON what expid.transformers.describe(trainer) gives";
    struct buffer wanted = {.scope = adoption->call->scope};
    const bool is_evaluated = member_text(checkpoint->arguments, "eval_strategy") &&
                              !is_text(checkpoint->arguments, "eval_strategy", "no");
    if (!member_get(fields, "model_config") ||
        (shows_objects(checkpoint, fields) && !option_text(adoption->call, "fields")))
        return error_set(err, ERROR_INPUT,
                         "%s was trained with adapters, callbacks or a model that it does not "
                         "describe; give %s",
                         checkpoint->path, advice);
    if (!member_get(fields, "base_model"))
        buffer_add(&wanted, ", --base-model NAME (the initial weights, as base_model= names them)");
    if (!member_get(fields, "train_samples") && checkpoint->has_epochs)
        buffer_add(&wanted, ", --train-samples N (the training set's length)");
    if (!member_get(fields, "eval_samples") && is_evaluated &&
        !option_text(adoption->call, "fields"))
        buffer_add(&wanted, ", --eval-samples N (the evaluation set's length)");
    return wanted.size == 0 ||
           error_set(
               err, ERROR_INPUT,
               "the directory does not show all that counts; give %s. Or, if no layer was frozen "
               "and the Trainer had no subclass, optimizer, collator or callback of your own, "
               "give%s",
               advice, buffer_text(&wanted) + 1);
}

/* The script's options count inside `code`, where a lone label then becomes one entry of many. */
static json_t *with_options(struct scope *scope, json_t *counted, json_t *options)
{
    if (json_object_size(options) == 0)
        return counted;
    json_t *fields = scope_json(scope, json_deep_copy(counted));
    if (member_text(fields, "code"))
        json_object_set_new(fields, "code",
                            json_pack("{s:s}", member_text(fields, "code"), "label"));
    json_object_update(json_object_get(fields, "code"), options);
    return fields;
}

static bool make_request(const struct adoption *adoption,
                         const struct trainer_checkpoint *checkpoint, json_t **request,
                         struct error *err)
{
    struct scope *scope = adoption->call->scope;
    json_t *config = dump_arguments(scope, checkpoint->arguments);
    /* What the directory shows wins: the fields may have been made on a smaller machine. */
    json_t *fields = scope_json(scope, json_copy(adoption->told));
    json_object_set_new(fields, "world_size", json_real(checkpoint->world_size));
    add_launcher_settings(checkpoint->arguments, fields);
    json_t *counted = with_options(scope, adoption->counted, json_object_get(fields, "options"));
    json_object_del(fields, "options");

    *request = scope_json(scope, json_copy(adoption->request));
    json_object_set(*request, "model", config);
    return load_deepspeed(scope, config, err) &&
           load_model_config(scope, checkpoint->path, fields, err) &&
           ask_for_the_rest(adoption, checkpoint, fields, err) &&
           counted_set_all(config, fields, err) && counted_set_all(config, counted, err);
}

static void leave_out(struct adoption *adoption, const char *path, const char *reason)
{
    json_array_append_new(adoption->left_out, json_pack("{s:s, s:o}", "uri", path, "reason",
                                                        json_string_nocheck(reason)));
}

/*
 * Where the arguments change along a directory, training was most likely resumed under new ones.
 * The service knows whether that gives what the new ones would have given from the start.
 */
static const char *resumed_from(const struct adoption *adoption, const char *run)
{
    const json_t *last = json_array_get(adoption->adopted, json_array_size(adoption->adopted) - 1);
    return member_text(last, is_text(last, "run", run) ? "from" : "id");
}

static bool adopt_checkpoint(struct adoption *adoption, const json_t *request, json_t *record,
                             struct error *err)
{
    struct scope *scope = adoption->call->scope;
    json_t *experiment, *checkpoint;
    if (!client_call(&adoption->remote.client, scope, "POST", "/v1/experiments", request,
                     &experiment, err))
        return false;
    if (json_array_size(adoption->adopted) == 0)
        print_warnings(member_get(experiment, "warnings"));

    const char *run = member_text(member_get(experiment, "ids"), "run");
    const char *from = resumed_from(adoption, run);
    json_object_update_new(record, json_pack("{s:s?, s:s?}", "from", from, "layout",
                                             option_text(adoption->call, "layout")));
    if (client_call(&adoption->remote.client, scope, "POST",
                    client_path(scope, "/v1/runs/{}/checkpoints", run), record, &checkpoint, err))
        return json_array_append(adoption->adopted, checkpoint) == 0;
    if (err->code != ERROR_INPUT)
        return false;
    if (from)
        error_prefix(err, "it seems to go on from a checkpoint with other arguments");
    leave_out(adoption, member_text(record, "uri"), err->message);
    return true;
}

/* The checkpoint's record, with what expid.transformers.train needs to go on from it rightly. */
static json_t *make_record(struct scope *scope, const struct trainer_checkpoint *checkpoint)
{
    json_t *record = trainer_dir_record(scope, checkpoint);
    /* Nothing says which pass over a stream the Trainer was in. */
    if (!checkpoint->has_epochs)
        json_object_set_new(record, "resume", json_string("lossy"));
    return record;
}

static bool adopt_all(struct adoption *adoption, const char *directory, struct error *err)
{
    struct scope *scope = adoption->call->scope;
    const json_t *paths = trainer_dir_list(scope, directory);
    json_t *plan = scope_json(scope, json_array()), *item;
    size_t index;
    /* Nothing is stored until all that is lacking has been asked for. */
    json_array_foreach (paths, index, item) {
        struct trainer_checkpoint checkpoint;
        json_t *request;
        if (!trainer_dir_read(scope, json_string_value(item), &checkpoint, err))
            leave_out(adoption, json_string_value(item), err->message);
        else if (make_request(adoption, &checkpoint, &request, err))
            json_array_append_new(plan,
                                  json_pack("[OO]", request, make_record(scope, &checkpoint)));
        else
            return false;
    }
    json_array_foreach (plan, index, item)
        if (!adopt_checkpoint(adoption, json_array_get(item, 0), json_array_get(item, 1), err))
            return false;
    return true;
}

static bool read_told(const struct invocation *call, json_t **told, struct error *err)
{
    static const struct member members[] = {{"base_model", MEMBER_TEXT},
                                            {"train_samples", MEMBER_COUNT},
                                            {"world_size", MEMBER_COUNT},
                                            {"eval_samples", MEMBER_COUNT | MEMBER_OBJECT},
                                            {"model_config", MEMBER_OBJECT},
                                            {"objects", MEMBER_OBJECT},
                                            {"config", MEMBER_OBJECT},
                                            {"options", MEMBER_OBJECT},
                                            {0}};
    const char *path = option_text(call, "fields");
    *told = scope_json(call->scope, json_object());
    if (path && !document_load(call->scope, path, told, err))
        return false;
    if (path && !members_check(*told, members, NULL, err))
        return error_wrap(err, "%s", path);
    return fields_read(call, *told, err) && members_check(*told, members, NULL, err);
}

static bool read_counted(const struct invocation *call, const char *directory, json_t **fields,
                         struct error *err)
{
    struct project project;
    struct code code;
    json_t *parts;
    if (!counted_parts(call, &parts, err) ||
        !project_open(call->scope, parts, directory, &project, err))
        return false;
    /* The names must be those that the integration gives, from the root that it finds. */
    project.root = NULL;
    if (!code_read(call->scope, &project, parts, &code, err))
        return error_wrap(err, "--code");
    return counted_fields(call, code.field, fields, err);
}

static void print_report(const struct adoption *adoption)
{
    SCOPE(scope);
    size_t index;
    const json_t *item;
    if (option_flag(adoption->call, "json")) {
        print_json(scope_json(&scope, json_pack("{s:O, s:O}", "adopted", adoption->adopted,
                                                "left_out", adoption->left_out)));
        return;
    }
    json_array_foreach (adoption->adopted, index, item)
        print_line("adopted   %s: run %.12s, step %.0f%s%s", member_text(item, "uri"),
                   member_text(item, "run"), member_number(item, "step", 0),
                   member_bool(item, "resumable", true) ? "" : ", weights only",
                   member_bool(item, "final", false) ? ", final" : "");
    json_array_foreach (adoption->left_out, index, item)
        print_line("left out  %s: %s", member_text(item, "uri"), member_text(item, "reason"));
}

static bool adopt(struct invocation *call, struct error *err)
{
    struct adoption adoption = {.call = call,
                                .adopted = scope_json(call->scope, json_array()),
                                .left_out = scope_json(call->scope, json_array())};
    const char *directory = scope_adopt(call->scope, realpath(call->operands[0], NULL), free);
    if (!directory || access(directory, R_OK | X_OK) != 0)
        return error_errno(err, ERROR_INPUT, "cannot read the directory %s", call->operands[0]);
    if (!remote_open(call, &adoption.remote, err) ||
        !submit_load(&adoption.remote, NULL, &adoption.request, err) ||
        !read_counted(call, directory, &adoption.counted, err) ||
        !read_told(call, &adoption.told, err))
        return false;
    if (!member_get(adoption.request, "profile"))
        json_object_set_new(adoption.request, "profile", json_string("transformers"));
    if (!adopt_all(&adoption, directory, err))
        return false;
    print_report(&adoption);
    return json_array_size(adoption.adopted) > 0 ||
           error_set(err, ERROR_NOT_FOUND, "%s has no whole checkpoint-N directory", directory);
}

static const struct command_option options[] = {
    COUNTED_OPTIONS,
    {"base-model", "NAME", "the initial weights, as the integration's base_model names them",
     FIELD_TEXT, "base_model"},
    {"train-samples", "N", "the length of the training set", FIELD_NUMBER, "train_samples"},
    {"eval-samples", "N", "the length of the evaluation set, if it was used", FIELD_NUMBER,
     "eval_samples"},
    {"fields", "FILE", "those three and more, from expid.transformers.describe"},
    {"layout", "TEXT", "the checkpoints' shard layout"},
    JSON_OPTION,
    {0},
};

const struct command adopt_command = {
    .name = "adopt",
    .operands = "DIR",
    .summary = "Register the checkpoints in a Transformers output directory",
    .details = "They get the IDs that expid.transformers.train would give. Half-written ones are\n"
               "left out, and nothing in DIR is changed or run.",
    .example = "expid adopt --content-id \"$(expid hash data/)\" --code v1 \\\n"
               "      --base-model gpt2@607a30d --train-samples 50000 out/",
    .options = {request_options, options, client_options},
    .run = adopt,
};
