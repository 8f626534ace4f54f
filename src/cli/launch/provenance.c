/*
 * Recording where an attempt came from. We know the command and the request. The rest is collected
 * by the same code as in the Python client. Nothing that goes wrong here may fail the training.
 */
#include "cli/input/holder.h"
#include "cli/launch/launch.h"
#include "cli/output/print.h"
#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "config/members.h"

#include <stdlib.h>

extern const struct command run_command;

enum {
    TIMEOUT = 10
};

static bool is_among(const struct command_option *option, const struct command_option *table)
{
    while (table->name && table != option)
        table++;
    return table->name != NULL;
}

static void add_word(json_t *words, const char *word)
{
    json_t *text = json_string(word);
    json_array_append_new(words, text ? text : json_string("\uFFFD"));
}

static void add_option(const struct invocation *call, const struct command_option *option,
                       json_t *words)
{
    /* An option that its variable gave is written out, since a colleague will not have that set. */
    const char *value = option_nth(call, option->name, 0);
    if (!value)
        value = option_text(call, option->name);
    for (size_t i = 1; value; value = option_nth(call, option->name, i++)) {
        add_word(words, scope_format(call->scope, "--%s", option->name));
        if (option->placeholder)
            add_word(words, value);
    }
}

/* A name may since have been moved, so each parent is written as the ID that it stood for. */
static void add_parents(const struct launch *launch, json_t *words)
{
    const char *role;
    const json_t *id;
    json_object_foreach (launch->parents, role, id) {
        add_word(words, "--parent");
        add_word(words, scope_format(launch->scope, "%s=%s", role, json_string_value(id)));
    }
}

/*
 * The command line, without the options that say how to reach the service and who claims. For
 * `expid check`, it is that of the same training under `expid run`.
 */
static json_t *command_of(const struct launch *launch)
{
    const struct invocation *call = launch->call;
    const struct command_option *option;
    json_t *words = json_pack("[ss]", "expid", "run");
    for (size_t i = 0; (option = command_option(&run_command, i)); i++)
        if (strcmp(option->name, "parent") == 0)
            add_parents(launch, words);
        else if (!is_among(option, client_options) && !is_among(option, holder_options))
            add_option(call, option, words);
    if (launch->config)
        add_word(words, launch->config);
    add_word(words, "--");
    for (const char *const *word = launch->words; *word; word++)
        add_word(words, *word);
    return words;
}

static const char *absolute(const struct launch *launch, const char *path)
{
    return path_absolute(launch->scope, launch->project.cwd, path);
}

static void add_data(const struct launch *launch, json_t *facts)
{
    const char *data = option_text(launch->call, "data");
    json_t *corpus = member_get(launch->request, "corpus");
    if (data)
        json_object_set_new(
            facts, "data",
            json_pack("{s:s}", member_text(corpus, "content_id"), absolute(launch, data)));
    if (!corpus)
        corpus = member_get(member_get(launch->request, "model"), "corpus");
    json_object_set_new(facts, "corpus", json_is_object(corpus) ? json_copy(corpus) : NULL);
}

/* What each config file held, so that it can be written again. A file that cannot be is "". */
static void add_configs(const struct launch *launch, json_t *facts)
{
    const char *corpus = option_text(launch->call, "corpus");
    json_t *configs = json_object(), *config = json_copy(member_get(launch->request, "model"));
    const bool is_plain = !option_flag(launch->call, "request");
    if (!launch->stage) {
        json_object_del(config, "code");
        json_object_del(config, "command");
    } else if (launch->config && !config) {
        /* FILE has become one section of the corpus config. */
        const char *section = strcmp(launch->stage, "encoded") == 0 ? "encoder" : "preprocessing";
        config = json_incref(member_get(member_get(facts, "corpus"), section));
        if (corpus)
            json_object_del(member_get(facts, "corpus"), section);
    }
    if (launch->config && path_is_file(launch->config))
        json_object_set_new(configs, absolute(launch, launch->config),
                            json_string(is_plain ? "config" : ""));
    if (corpus && path_is_file(corpus))
        json_object_set_new(configs, absolute(launch, corpus), json_string("corpus"));
    json_object_set_new(facts, "configs", configs);
    json_object_set_new(facts, "config", config);
}

/* The members are those of the class Launch in source/provenance.py. */
static json_t *facts_of(const struct launch *launch)
{
    const struct project *project = &launch->project;
    json_t *variables = json_object();
    const char *name;
    const json_t *unused;
    json_object_foreach (launch->code.variables, name, unused)
        json_object_set_new(variables, name, json_pack("s?", getenv(name)));

    json_t *facts = json_pack(
        "{s:o, s:s, s:s, s:s+, s:O, s:o, s:s?}", "command", command_of(launch), "root",
        project->root, "directory", project->cwd, "patch_path", launch->directory, ".patch",
        "files", launch->code.files, "variables", variables, "python", project->python);
    add_data(launch, facts);
    add_configs(launch, facts);
    return facts;
}

/* Without Python, there is still the command. */
static json_t *collect(const struct launch *launch)
{
    struct scope *scope = launch->scope;
    json_t *question = scope_json(scope, json_pack("{s:o?}", "collect", facts_of(launch))), *reply;
    const json_t *problem;
    struct error err;
    size_t index;
    if (!source_ask(scope, &launch->project, question, &reply, &err)) {
        print_note("of the provenance, only the command is recorded: %s", err.message);
        return scope_json(scope, json_pack("{s:{s:o, s:s, s:s}}", "launch", "command",
                                           command_of(launch), "root", launch->project.root,
                                           "directory", launch->project.cwd));
    }
    json_array_foreach (member_get(reply, "problems"), index, problem)
        print_note("%s", json_string_value(problem));
    return member_get(reply, "record");
}

/* The patch leaves this machine only once the service has said that it stores patches. */
static bool send_record(struct launch *launch, json_t *record, struct error *err)
{
    struct scope *scope = launch->scope;
    struct client once = client_for_one_try(launch->attempt.client, TIMEOUT), *client = &once;
    const char *path = client_path(scope, "/v1/claims/{}/provenance", launch->attempt.claim);
    json_t *patch = scope_json(scope, json_pack("{s:O}", "patch", member_get(record, "patch")));
    json_t *reply;
    json_object_del(record, "patch");
    return client_call(client, scope, "POST", path, record, &reply, err) &&
           (!patch || !member_bool(reply, "stores_patches", false) ||
            client_call(client, scope, "POST", path, patch, &reply, err));
}

static void send_or_warn(struct launch *launch, json_t *record)
{
    struct error err;
    if (!send_record(launch, record, &err))
        print_note("the provenance is not recorded in full: %s", err.message);
}

struct collecting {
    const struct launch *launch;
    json_t *record;
};

static void *collect_aside(void *context)
{
    struct collecting *collecting = context;
    collecting->record = collect(collecting->launch);
    return NULL;
}

/* In a large work tree or environment, collecting may outlast the claim's ttl. */
void launch_record_provenance(struct launch *launch)
{
    struct collecting collecting = {.launch = launch};
    if (client_is_offline(launch->attempt.client))
        return;
    attempt_keep_during(&launch->attempt, collect_aside, &collecting);
    send_or_warn(launch, collecting.record);
}

void launch_link_trackers(struct launch *launch, const json_t *report)
{
    json_t *found = member_get(report, "trackers"), *tracker;
    if (json_object_size(found) <= launch->linked || attempt_is_behind(&launch->attempt))
        return;
    json_t *record = scope_json(launch->scope, json_pack("{s:[]}", "trackers"));
    const char *id;
    json_object_foreach (found, id, tracker)
        json_array_append(member_get(record, "trackers"), tracker);
    launch->linked = json_object_size(found);
    send_or_warn(launch, record);
}
