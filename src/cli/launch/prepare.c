/* From the arguments of `expid run`, and the files that they name, to a registered node. */
#include "base/buffer.h"
#include "cli/input/config_file.h"
#include "cli/input/home.h"
#include "cli/launch/counted.h"
#include "cli/launch/launch.h"
#include "cli/launch/words.h"
#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "cli/project/machine.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "cli/project/variables.h"
#include "cli/remote/submit.h"
#include "config/members.h"
#include "config/tree.h"
#include "content/content.h"
#include "identity/experiment.h"
#include "identity/secrets/secrets.h"
#include "localdb/datadir.h"

#include <fnmatch.h>
#include <stdlib.h>

static bool is_stage(const struct launch *launch, const char *kind)
{
    return launch->stage && strcmp(launch->stage, kind) == 0;
}

static bool is_own_kind(const struct launch *launch)
{
    return launch->stage && !is_stage(launch, "preprocessed") && !is_stage(launch, "encoded");
}

/* The code. */

static void add_fixed(struct launch *launch, const char *file)
{
    const char *path = path_absolute(launch->scope, launch->project.cwd, file);
    json_t *version = scope_json(launch->scope, json_integer((json_int_t)path_version(path)));
    json_object_set_nocheck(launch->plan.fixed, path, version);
    json_object_set_nocheck(launch->plan.fixed, path_resolve(launch->scope, "/", path), version);
}

/* The command and its shell scripts read variables, name files, and may start a launcher. */
static void read_scripts(struct launch *launch, json_t *names)
{
    struct buffer all = {.scope = launch->scope};
    for (const char *const *word = launch->words; *word; word++) {
        code_add_script(launch->scope, &launch->project, *word, &launch->code);
        buffer_format(&all, "%s ", *word);
    }
    machine_add_for_script(buffer_text(&all), names);

    const char *path;
    const json_t *digest;
    json_object_foreach (launch->code.files, path, digest) {
        const char *name = project_name_of(launch->scope, &launch->project, path);
        const char *text = script_load(launch->scope, path);
        add_fixed(launch, path);
        buffer_add(&all, text);
        if (launch->stage)
            json_array_append_new(names, json_sprintf("code:%s", name));
        if (source_is_shell(path)) {
            code_add_script(launch->scope, &launch->project, text, &launch->code);
            machine_add_for_script(text, names);
        } else if (variables_may_be_read_by(path)) {
            variables_add_inputs(&launch->project, path, names);
            machine_add_for_source(text, names);
        }
    }
    launch->plan.spelling = buffer_bytes(&all);
}

static bool read_code(struct launch *launch, struct error *err)
{
    json_t *parts, *names = scope_json(launch->scope, json_array());
    if (!counted_parts(launch->call, &parts, err) ||
        !project_open(launch->scope, parts, launch->output_dir, &launch->project, err))
        return false;
    if (fnmatch("python*([0-9.])", basename(launch->words[0]), FNM_EXTMATCH) == 0)
        launch->project.python = launch->words[0];
    if (!code_read(launch->scope, &launch->project, parts, &launch->code, err))
        return error_wrap(err, "--code");

    if (launch->config)
        launch->plan.config = path_absolute(launch->scope, launch->project.cwd, launch->config);
    code_drop_configs(&launch->project, parts, launch->plan.config, &launch->code,
                      launch->plan.configs);
    json_array_append_new(names, json_string("machine:libraries"));
    read_scripts(launch, names);
    /* The same command reads other files when it is run from another directory of the project. */
    if (!launch->stage && path_is_within(launch->project.cwd, launch->project.root))
        json_array_append_new(names, json_string("cwd:"));
    inputs_digest_all(&launch->project, names, launch->plan.inputs);

    const char *name;
    const json_t *digest;
    json_object_foreach (launch->plan.inputs, name, digest)
        if (!json_is_string(digest))
            return error_set(err, ERROR_INPUT, "cannot read the input %s", name);
    return true;
}

/* A label may be a URL with a password in it, and the service does not mask keys. */
static void mask_labels(struct launch *launch)
{
    json_t *field = launch->code.field, *value;
    const char *key;
    void *spare;
    json_object_foreach_safe (field, spare, key, value) {
        const struct bytes masked =
            secrets_mask_text(launch->scope, launch->profile, bytes_of(key));
        if (bytes_are(tree_bytes(value), "label") && !bytes_are(masked, key)) {
            json_object_setn(field, masked.data, masked.size, value);
            json_object_del(field, key);
        }
    }
}

/* The request. */

/*
 * The service's own copies, which may be a team's, though the default never is. Offline, there are
 * only those given as files.
 */
static bool find_catalog(struct launch *launch, struct error *err)
{
    struct remote *remote = &launch->remote;
    json_t *documents = scope_json(remote->scope, json_object()), *list, *item;
    size_t index;
    if (client_is_offline(&remote->client))
        return request_catalog(launch->call, &launch->catalog, err);
    if (!member_get(launch->request, "profile"))
        return catalog_open(remote->scope, documents, &launch->catalog, err);
    if (!pages_gather(&remote->client, remote->scope, "/v1/profiles", SIZE_MAX, &list, err))
        return false;
    json_array_foreach (member_get(list, "items"), index, item)
        if (!member_bool(item, "built_in", true))
            json_object_set(documents, member_text(item, "name"), member_get(item, "document"));

    return catalog_open(remote->scope, documents, &launch->catalog, err);
}

/* An unknown name is left for the registration to refuse. */
static bool find_profile(struct launch *launch, struct error *err)
{
    if (!find_catalog(launch, err))
        return false;
    const char *name = member_text(launch->request, "profile");
    launch->profile = catalog_find(
        launch->catalog, name && catalog_find(launch->catalog, name) ? name : DEFAULT_PROFILE);
    return true;
}

/* The shell's <(...) is a pipe, which we cannot digest without taking it from the command. */
static bool check_has_no_pipe(const struct launch *launch, struct error *err)
{
    for (const char *const *word = launch->words; *word; word++)
        if (fnmatch("?(*=)/dev/fd/[1-9]+([0-9])", *word, FNM_EXTMATCH) == 0)
            return error_set(err, ERROR_INPUT,
                             "%s is a pipe, which cannot be counted; save it in a file", *word);
    return true;
}

/* What we have read from a pipe is gone, and the command would train with its defaults. */
static bool check_config_is_left(const struct launch *launch, struct error *err)
{
    if (!launch->config || config_file_is_regular(launch->config))
        return true;
    for (const char *const *word = launch->words; *word; word++)
        if (strstr(*word, "{config}") || strstr(*word, "EXPID_CONFIG"))
            return error_set(
                err, ERROR_INPUT,
                "%s can be read only once, and so not by the command too; save it in a file",
                launch->config);
    return true;
}

static bool load_request(struct launch *launch, struct error *err)
{
    const char *corpus = option_text(launch->call, "corpus");
    if (launch->config)
        add_fixed(launch, launch->config);
    /* The encoder's fields are not in the ID of `preprocessed`, so for it the file is an input. */
    if (corpus && !is_stage(launch, "preprocessed"))
        add_fixed(launch, corpus);
    if (!is_own_kind(launch))
        return submit_load(&launch->remote, launch->config, &launch->request, err);
    return request_assemble(launch->call, launch->config, &launch->request, err) &&
           submit_check_profiles(&launch->remote, err) &&
           submit_complete_parents(&launch->remote, launch->request, err);
}

/* The request has lost the order of some keys, and may have gained fields. */
static bool keep_config_as_written(struct launch *launch, struct error *err)
{
    struct project *project = &launch->project;
    const char *corpus = option_text(launch->call, "corpus");
    if (corpus && config_file_is_regular(corpus)) {
        launch->plan.corpus = path_resolve(launch->scope, project->cwd, corpus);
        if (!config_file_load(launch->scope, corpus, &project->corpus, err))
            return false;
    }
    if (!launch->config || !config_file_is_regular(launch->config))
        return true;
    project->config_name = print_safe(
        launch->scope, bytes_of(project_name_of(launch->scope, project, launch->plan.config)));
    return config_file_load(launch->scope, launch->config, &project->config, err);
}

/* These entries of `ignore` name inputs and no fields, so the service is not told of them. */
static void take_vouched_hosts(struct launch *launch)
{
    json_t *ignore = member_get(launch->request, "ignore");
    launch->project.vouched = scope_json(launch->scope, json_object());
    for (size_t i = json_array_size(ignore); i-- > 0;) {
        const char *entry = json_string_value(json_array_get(ignore, i));
        struct bytes rest = bytes_of(entry ? entry : "");
        if (bytes_skip(&rest, "network:")) {
            path_set_add(launch->project.vouched, rest.data);
            json_array_remove(ignore, i);
        }
    }
    if (json_object_size(launch->project.vouched) && json_array_size(ignore) == 0)
        json_object_del(launch->request, "ignore");
}

/* FILE was loaded as a model's config, but for these two stages it is part of the corpus's. */
static bool move_config_to_corpus(struct launch *launch, struct error *err)
{
    const char *key = is_stage(launch, "encoded") ? "encoder" : "preprocessing";
    json_t *corpus = member_get(launch->request, "corpus");
    json_t *config = member_get(launch->request, "model");
    if (member_get(launch->request, "parents"))
        return error_set(err, ERROR_INPUT, "--stage %s takes no --parent", launch->stage);
    if (!config)
        return true;
    if (!corpus || member_get(corpus, key) || option_flag(launch->call, "request"))
        return error_set(err, ERROR_INPUT,
                         "FILE becomes the field '%s' of the corpus config; give --data or "
                         "--content-id, and that field only once",
                         key);
    json_object_set(corpus, key, config);
    json_object_del(launch->request, "model");
    return true;
}

static bool add_to_model(struct launch *launch, json_t *command, struct error *err)
{
    json_t *fields;
    if (!counted_fields(launch->call, launch->code.field, &fields, err))
        return false;
    if (!member_get(launch->request, "model"))
        json_object_set_new(launch->request, "model", json_object());
    json_object_set(fields, "command", command);
    return counted_set_all(member_get(launch->request, "model"), fields, err);
}

/* The watcher's plan. */

/* The field wandb_tags also stands for `tags` in the section `wandb`. */
static void free_fields(const char *ignored, json_t *fields)
{
    const char *key, *last = strrchr(ignored, '.') ? strrchr(ignored, '.') + 1 : ignored;
    const json_t *unused;
    void *spare;
    json_object_foreach_safe (fields, spare, key, unused) {
        struct bytes rest = bytes_of(key);
        if (bytes_are(rest, ignored) ||
            (bytes_skip(&rest, "wandb_") && (bytes_are(rest, last) || strcmp(last, "wandb") == 0)))
            json_object_del(fields, key);
    }
}

/* Sorts the keys that the profile takes out of the ID. A job may also look for a name that is not
 * there. */
static void sort_fields(struct launch *launch)
{
    SCOPE(scope);
    struct watch_plan *plan = &launch->plan;
    static const char *const usual[] = {
        "run_name", "experiment_name", "wandb_name", "wandb_run_name", "output_dir", "out_dir",
        "log_dir", "logging_dir", "save_dir", "work_dir", "working_dir",
        /* These stay in the ID, but the default profile lists them as incidental. */
        "save_folder", "run_dir", "wandb_project", "wandb_entity", "wandb_group", "wandb_tags",
        "wandb_notes", "wandb_job_type"};
    plan->fields = scope_json(launch->scope, json_object());
    for (size_t i = 0; i < ARRAY_LEN(usual); i++)
        path_set_add(plan->fields, usual[i]);
    plan->budget_keys = scope_json(launch->scope, json_object());
    plan->dropped_keys = scope_json(launch->scope, json_object());
    json_t *request = scope_json(&scope, json_deep_copy(launch->request)), *step;
    struct experiment experiment;
    struct error ignored;
    size_t index;
    if (experiment_identify(&scope, launch->catalog, request, REPORT_STEPS, &experiment, &ignored))
        json_array_foreach (experiment.steps, index, step) {
            const char *pointer = member_text(step, "pointer");
            if (pointer && reply_says(step, "rule", "clear") &&
                name_matches(pointer, "/corpus/*@(location|directory|archive|url)"))
                path_set_add(plan->fields, basename(pointer));
            if (!pointer || !name_matches(pointer, "/model/*"))
                continue;
            json_object_set_new(plan->dropped_keys, basename(pointer),
                                json_boolean(reply_says(step, "rule", "ignore") ||
                                             reply_says(step, "rule", "clear")));
            if (reply_says(step, "rule", "budget"))
                path_set_add(plan->budget_keys, basename(pointer));
            else if (reply_says(step, "rule", "clear") &&
                     name_matches(pointer, "*@(name|dir|experiment|created)"))
                path_set_add(plan->fields, basename(pointer));
        }
    json_array_foreach (member_get(launch->request, "ignore"), index, step)
        free_fields(json_is_string(step) ? basename(json_string_value(step)) : "", plan->fields);
}

static void plan_watching(struct launch *launch)
{
    struct watch_plan *plan = &launch->plan;
    const char *name, *cwd = launch->project.cwd;
    const json_t *unused;
    const struct client *client = &launch->remote.client;
    plan->service = client_is_offline(client) ? NULL : client_url(client);
    plan->words = launch->words;
    sort_fields(launch);
    plan->code = launch->code.files;
    plan->variables = launch->code.variables;
    plan->texts = launch->code.texts;
    path_set_add(plan->texts, ".");
    script_add_strings(launch->request, plan->texts);
    const char *request = scope_dump(launch->scope, launch->request, 0);
    plan->spelling = bytes_of(
        scope_format(launch->scope, "%.*s%s", BYTES_ARGS(plan->spelling), request ? request : ""));
    json_object_foreach (launch->code.variables, name, unused)
        if (getenv(name))
            script_add_pieces(getenv(name), plan->texts);

    /* Data that holds the whole project must not hide the project's other files. */
    const char *data = option_text(launch->call, "data");
    const char *cache = content_cache_directory(launch->scope);
    if (data)
        launch->project.data_name = print_safe(
            launch->scope, bytes_of(project_name_of(launch->scope, &launch->project,
                                                    path_absolute(launch->scope, cwd, data))));
    data = data ? path_resolve(launch->scope, cwd, data) : NULL;
    plan->data = data && !path_is_within(launch->project.root, data) ? data : NULL;
    if (plan->data)
        path_set_add(plan->excluded, plan->data);
    if (cache)
        path_set_add(plan->excluded, path_resolve(launch->scope, cwd, cache));
    /* The job runs us to record its checkpoints. */
    const char *home;
    struct error ignored;
    if (home_directory(launch->call, &home, &ignored))
        path_set_add(plan->excluded,
                     path_resolve(launch->scope, cwd,
                                  scope_format(launch->scope, "%s/" DATADIR_TOKEN, home)));
    path_set_add(plan->excluded,
                 path_resolve(launch->scope, "/", journal_directory(launch->scope, false)));
    path_set_add(plan->excluded, path_resolve(launch->scope, "/", "/proc/self/exe"));
}

bool launch_prepare(struct launch *launch, struct error *err)
{
    struct scope *scope = launch->scope;
    json_t *command;
    launch->plan = (struct watch_plan){.project = &launch->project,
                                       .inputs = scope_json(scope, json_object()),
                                       .fixed = scope_json(scope, json_object()),
                                       .configs = scope_json(scope, json_object()),
                                       .excluded = scope_json(scope, json_object()),
                                       .outputs = scope_json(scope, json_object())};
    if (!check_has_no_pipe(launch, err) || !read_code(launch, err) || !load_request(launch, err) ||
        !check_config_is_left(launch, err) || !keep_config_as_written(launch, err) ||
        !find_profile(launch, err) ||
        !words_counted(scope, launch->profile, launch->words, &command, err))
        return false;
    launch->project.data_gaps = member_text(launch->call->data, "gaps");
    mask_labels(launch);
    take_vouched_hosts(launch);
    plan_watching(launch);

    if (!launch->stage)
        return add_to_model(launch, command, err);
    return launch_find_recipe(launch, command, err) &&
           (is_own_kind(launch) || move_config_to_corpus(launch, err));
}

/* Registering. */

static bool post(struct launch *launch, const char *path, const json_t *body, json_t **reply,
                 struct error *err)
{
    return client_call(&launch->remote.client, launch->scope, "POST", path, body, reply, err);
}

/* Its data, if it has any, is a parent: the corpus itself, or with --corpus the encoded one. */
static bool register_own_kind(struct launch *launch, struct error *err)
{
    const json_t *request = launch->request, *config = member_get(request, "model");
    json_t *profile = member_get(request, "profile"), *corpus = member_get(request, "corpus");
    json_t *data, *node;
    if (corpus) {
        const char *role = json_object_size(corpus) > 1 ? "encoded" : "corpus";
        const json_t *body = scope_json(
            launch->scope, json_pack("{s:O*, s:O}", "profile", profile, "corpus", corpus));
        if (!post(launch, "/v1/experiments", body, &data, err))
            return false;
        if (member_get(launch->parents, role))
            return error_set(err, ERROR_INPUT, "the data is the parent '%s' already", role);
        json_object_set(launch->parents, role, member_get(member_get(data, "ids"), role));
    }

    const json_t *body =
        scope_json(launch->scope,
                   json_pack("{s:s, s:o, s:O*, s:O, s:O*}", "kind", launch->stage, "config",
                             config ? json_deep_copy(config) : json_object(), "profile", profile,
                             "parents", launch->parents, "ignore", member_get(request, "ignore")));
    if (!post(launch, "/v1/nodes", body, &node, err))
        return false;
    launch->attempt.node = member_text(node, "id");
    return true;
}

/* Whether all that could keep this launch from claiming is known before it has registered. */
static bool can_claim_at_once(const struct launch *launch)
{
    struct error ignored; /* No typed budget equals this one, so any makes the check fail. */
    return !launch->stage && json_object_size(launch->parents) == 0 &&
           !launch_uses(launch, "preprocessed") && !launch_uses(launch, "encoded") &&
           words_check_budget(launch->catalog, launch->profile, launch->words,
                              (struct budget){UNIT_EPOCHS, -1}, &ignored);
}

/* If the request is wrong, it is for the service to say so. */
static struct asked find_asked(const struct launch *launch)
{
    SCOPE(scope);
    struct experiment experiment;
    struct error ignored;
    json_t *request = scope_json(&scope, json_deep_copy(launch->request));
    return experiment_identify(&scope, launch->catalog, request, REPORT_NOTHING, &experiment,
                               &ignored) &&
                   experiment.nodes[STAGE_MODEL]
               ? asked_about(launch->scope, &launch->project, &experiment.nodes[STAGE_MODEL]->id)
               : (struct asked){0};
}

static bool send_experiment(struct launch *launch, bool may_claim, struct error *err)
{
    if (client_is_offline(&launch->remote.client))
        return launch_identify_offline(launch, err);
    if (!may_claim || !can_claim_at_once(launch))
        return post(launch, "/v1/experiments", launch->request, &launch->experiment, err);
    launch->attempt.asked = find_asked(launch);
    return attempt_register(&launch->attempt, &launch->plan, launch->request, &launch->experiment,
                            err);
}

static bool register_experiment(struct launch *launch, bool may_claim, struct error *err)
{
    const bool is_first = !launch->experiment;
    if (!send_experiment(launch, may_claim, err))
        return false;
    const json_t *warnings = is_first ? member_get(launch->experiment, "warnings") : NULL;
    launch_print_warnings(warnings, false);
    /* For a stage, the service has not seen the command, where a name may have matched. */
    launch_print_warnings(launch->stage ? NULL : warnings, true);
    launch->attempt.node =
        member_text(member_get(launch->experiment, "ids"), launch->stage ? launch->stage : "run");
    if (!launch->attempt.node)
        return error_set(err, ERROR_INPUT, "this corpus is encoded already, and has no stage %s",
                         launch->stage);
    return words_check_budget(launch->catalog, launch->profile, launch->words,
                              budget_of_config(member_get(launch->experiment, "budget")), err);
}

bool launch_register(struct launch *launch, bool may_claim, struct error *err)
{
    const json_t *parents = member_get(launch->request, "parents");
    launch->parents = scope_json(launch->scope, parents ? json_deep_copy(parents) : json_object());
    if (!(is_own_kind(launch) ? register_own_kind(launch, err)
                              : register_experiment(launch, may_claim, err)))
        return false;
    /* A stage's ID has no code in it, so that new code which gives the same bytes costs nothing. */
    if (launch->stage)
        json_object_set_new(launch->plan.inputs,
                            scope_format(launch->scope, "recipe:%s", launch->attempt.node),
                            json_string(launch->recipe));
    return true;
}
