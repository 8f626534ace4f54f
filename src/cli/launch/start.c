/* Starting the job. Each value that it is told is both a placeholder and a variable. */
#include "base/file.h"
#include "base/number.h"
#include "cli/input/config_file.h"
#include "cli/launch/launch.h"
#include "cli/launch/location.h"
#include "cli/launch/words.h"
#include "cli/output/print.h"
#include "cli/project/paths.h"
#include "config/members.h"

#include <ctype.h>
#include <stdlib.h>

const char *launch_variable(struct scope *scope, const char *placeholder)
{
    char *variable = scope_format(scope, "EXPID_%s", placeholder);
    for (char *c = variable; *c; c++)
        *c = (char)(isalnum((unsigned char)*c) ? toupper((unsigned char)*c) : '_');
    return variable;
}

/* A placeholder without a value expands to nothing. */
static void put_text(json_t *values, const char *name, const char *text)
{
    json_object_set_new(values, name, json_string_nocheck(text ? text : ""));
}

static void put_number(json_t *values, const char *name, const json_t *number)
{
    put_text(values, name, number ? number_format(json_number_value(number)).text : NULL);
}

static json_t *gather_values(const struct launch *launch, const char *config)
{
    const struct attempt *attempt = &launch->attempt;
    const json_t *ids = member_get(launch->experiment, "ids");
    const json_t *budget = member_get(launch->experiment, "budget");
    const json_t *checkpoint = member_get(attempt->next, "checkpoint");
    const char *replicate = option_text(launch->call, "replicate");
    json_t *values = scope_json(launch->scope, json_object());
    put_text(values, "corpus_id", member_text(ids, "corpus"));
    put_text(values, "preprocessed", member_text(ids, "preprocessed"));
    put_text(values, "encoded", member_text(ids, "encoded"));
    put_text(values, "model", member_text(ids, "model"));
    put_text(values, "run", member_text(ids, "run"));
    put_text(values, "stage", launch->stage ? attempt->node : NULL);
    put_text(values, "claim", attempt->claim);
    put_number(values, "epochs", member_get(budget, "epochs"));
    put_number(values, "steps", member_get(budget, "steps"));
    put_text(values, "output_dir", launch->directory);
    put_text(values, "checkpoint", member_text(checkpoint, "uri"));
    put_number(values, "checkpoint_epoch", member_get(checkpoint, "epoch"));
    put_number(values, "checkpoint_step", member_get(checkpoint, "step"));
    put_text(values, "config", config);
    put_text(values, "data", option_text(launch->call, "data"));
    put_text(values, "layout", option_text(launch->call, "layout"));
    put_text(values, "replicate", replicate ? replicate : "0");

    const char *role;
    json_t *uri;
    put_text(values, "preprocessed_uri", NULL);
    put_text(values, "encoded_uri", NULL);
    json_object_foreach (launch->locations, role, uri)
        json_object_set(values, scope_format(launch->scope, "%s_uri", role), uri);
    return values;
}

static void export(const char *name, const char *value)
{
    SCOPE(scope);
    setenv(launch_variable(&scope, name), value, true);
}

static void export_all(const struct launch *launch, json_t *values)
{
    const char *name;
    const json_t *value;
    json_object_foreach (values, name, value)
        export(name, json_string_value(value));
    /* The command's own calls reach the service as ours do, and outlast a restart too. */
    for (const struct command_option *option = client_options; option->name; option++)
        if (option_text(launch->call, option->name))
            export(option->name, option_text(launch->call, option->name));
    export("journal", launch->attempt.journal.path);
    export("timeout", number_format(launch->attempt.client->timeout).text);
}

/* A stage without a FILE gets the fields of its ID, and so cannot come to depend on any other. */
static bool find_config(struct launch *launch, const char **path, struct error *err)
{
    *path = launch->config && config_file_is_regular(launch->config) ? launch->config : NULL;
    if (launch->config || !launch->stage)
        return true;
    if (!remote_call(&launch->remote, "GET", "/v1/nodes/{}", launch->attempt.node, err))
        return false;
    *path = scope_format(launch->scope, "%s.json", launch->directory);
    path_set_add(launch->plan.excluded, *path);
    const char *text = describe_json(launch->scope, member_get(launch->remote.reply, "config"));
    return file_replace(*path, bytes_of(text), err);
}

bool launch_start(struct launch *launch, struct error *err)
{
    struct scope *scope = launch->scope;
    const struct attempt *attempt = &launch->attempt;
    const char *config, *const *words, *offered = member_text(attempt_offer(attempt), "uri");
    launch->directory = scope_format(scope, "%s/%.12s/%.12s", launch->project.output_dir,
                                     attempt->node, attempt->claim);
    if (!file_make_directory(launch->directory, 0777, err) || !find_config(launch, &config, err))
        return false;
    path_set_add(launch->plan.excluded, launch->directory);
    if (location_is_local(offered))
        path_set_add(launch->plan.excluded, path_resolve(scope, "/", offered));

    launch_record_provenance(launch);
    json_t *values = gather_values(launch, config);
    export_all(launch, values);
    print_note("writing in %s", launch->directory);
    if (!words_fill(scope, launch->words, values, &words, err) ||
        !watcher_open(scope, &launch->plan, attempt->claim, &launch->watcher, err) ||
        !job_start(&launch->job, words, watcher_variables(launch->watcher), err))
        return false;
    watcher_start(launch->watcher, launch->job.leader, words[0]);
    return true;
}
