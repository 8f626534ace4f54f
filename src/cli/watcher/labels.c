#include "cli/watcher/labels.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "cli/project/wording.h"
#include "config/members.h"

#include <ctype.h>

static const char *const surroundings[] = {"directory", "commit", "branch", "changes"};

static const char *digest_now(struct scope *scope, const struct project *project, const char *label)
{
    return inputs_digest(scope, project, scope_format(scope, "machine:%s", label));
}

void labels_open(struct scope *scope, const struct watch_plan *plan, struct labels *labels)
{
    *labels =
        (struct labels){.scope = scope, .plan = plan, .at_start = scope_json(scope, json_object())};
    for (size_t i = 0; i < ARRAY_LEN(surroundings); i++)
        json_object_set_new(labels->at_start, surroundings[i],
                            json_string(digest_now(scope, plan->project, surroundings[i])));
}

/* The question. */

static void add_file(const char *path, json_t *files)
{
    const char *language = source_is_python(path)  ? "python"
                           : source_is_shell(path) ? "shell"
                                                   : "other";
    if (path_is_file(path))
        json_object_set_new(files, path, json_string(language));
}

static json_t *files_in(const struct ledger *ledger)
{
    json_t *files = json_object(), *unused;
    const char *name;
    json_object_foreach (ledger->inputs, name, unused) {
        SCOPE(scope);
        struct bytes rest = bytes_of(name);
        if (bytes_skip(&rest, "code:") || bytes_skip(&rest, "variables:"))
            add_file(project_path_of(&scope, ledger->plan->project, rest.data), files);
    }
    return files;
}

static void add_url_keys(json_t *value, const char *key, json_t *keys)
{
    const char *inner_key;
    size_t index;
    json_t *inner;
    if (key && json_is_string(value) && strstr(json_string_value(value), "://"))
        json_object_set(keys, key, value);
    json_object_foreach (value, inner_key, inner)
        add_url_keys(inner, inner_key, keys);
    json_array_foreach (value, index, inner)
        add_url_keys(inner, key, keys);
}

void labels_follow(struct labels *labels, const struct ledger *seen, const struct ledger *tracked)
{
    SCOPE(scope);
    const struct watch_plan *plan = labels->plan;
    json_t *files = files_in(seen), *words = json_array(), *urls = json_object(), *unused, *reply;
    const char *path;
    struct error ignored;
    json_object_foreach (plan->code, path, unused)
        add_file(path, files);
    for (const char *const *word = plan->words; *word; word++)
        json_array_append_new(words, json_string(*word));
    add_url_keys(plan->project->config, NULL, urls);
    json_t *question = scope_json(
        &scope, json_pack("{s:o, s:o, s:o, s:O, s:o, s:b}", "words", words, "files", files,
                          "tracked", tracked ? files_in(tracked) : json_object(), "fields",
                          plan->fields, "urls", urls, "runs_git", labels->has_run_git || tracked));
    if (json_equal(question, labels->question))
        return;
    labels->question = scope_json(labels->scope, json_incref(question));
    labels->used =
        source_ask_package(labels->scope, plan->project, "labels", question, &reply, &ignored)
            ? member_get(reply, "used")
            : NULL;
}

bool labels_uses(const struct labels *labels, const char *label)
{
    return !labels->used || json_object_get(labels->used, label);
}

/* The inputs. */

/* Whether a label may have chosen one of the job's files, as it does in splits/NAME.txt. */
static bool is_in_a_path(const char *label, json_t *inputs)
{
    const char *name;
    const json_t *unused;
    const size_t size = strlen(label);
    json_object_foreach (inputs, name, unused) {
        if (name_matches(name, "+([a-z]):*") && !name_matches(name, "@(code|unmade):*"))
            continue;
        for (const char *at = name; size && (at = strstr(at, label)); at++)
            if ((at == name || !isalnum((unsigned char)at[-1])) &&
                !isalnum((unsigned char)at[size]))
                return true;
    }
    return false;
}

static void add_input(const struct project *project, const char *kind, const char *rest,
                      json_t *inputs)
{
    SCOPE(scope);
    const char *name = scope_format(&scope, "%s:%s", kind, rest);
    json_object_set_new(inputs, name, json_string(inputs_digest(&scope, project, name)));
}

static void add_fields(const struct labels *labels, json_t *inputs)
{
    SCOPE(scope);
    const struct project *project = labels->plan->project;
    const char *key;
    json_t *unused, *value;
    size_t index;
    json_object_foreach (labels->plan->fields, key, unused) {
        bool counts = labels_uses(labels, "field:*") ||
                      labels_uses(labels, scope_format(&scope, "field:%s", key));
        json_array_foreach (wording_values(&scope, project, key), index, value)
            counts =
                counts || (json_is_string(value) &&
                           labels_uses(labels, scope_format(&scope, "path of field:%s", key)) &&
                           is_in_a_path(basename(json_string_value(value)), inputs));
        if (counts && project->config)
            add_input(project, "field", key, inputs);
    }
}

static void add_paths(const struct labels *labels, json_t *inputs)
{
    SCOPE(scope);
    const struct project *project = labels->plan->project;
    const char *config = project->config_name, *data = project->data_name;
    if (config && (labels_uses(labels, "config") ||
                   (labels_uses(labels, "path of config") && is_in_a_path(config, inputs))))
        add_input(project, "named", config, inputs);
    else if (config && labels_uses(labels, "config directory"))
        add_input(project, "named", wording_directory(&scope, project), inputs);

    /* A job that finds its data without being told would not follow --data to another place. */
    if (data && (labels_uses(labels, "data") ||
                 (labels_uses(labels, "path of data") ? is_in_a_path(data, inputs)
                                                      : labels->has_read_data)))
        add_input(project, "data", data, inputs);
}

void labels_add_inputs(const struct labels *labels, json_t *inputs)
{
    SCOPE(scope);
    const struct project *project = labels->plan->project;
    const char *label;
    const json_t *before;
    add_fields(labels, inputs);
    add_paths(labels, inputs);
    json_object_foreach (labels->at_start, label, before) {
        if (!labels_uses(labels, label))
            continue;
        const char *now = digest_now(&scope, project, label);
        json_object_set_new(
            inputs, scope_format(&scope, "machine:%s", label),
            json_string(strcmp(now, json_string_value(before)) == 0 ? now : INPUT_CHANGED));
    }
    json_object_foreach (labels->used, label, before)
        if (name_matches(label, "network:*") &&
            !json_object_get(project->vouched, strchr(label, ':') + 1))
            json_object_set_new(inputs, label, json_string(INPUT_STREAM));
}
