#include "cli/watcher/labels.h"

#include "base/file.h"
#include "cli/project/helper.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "cli/project/wording.h"
#include "config/members.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
    LARGEST_NOTE = 64 << 10,
    LONGEST_LINE = 128,
    SHORTEST_COMMIT = 6
};

static const char *const surroundings[] = {"directory", "commit", "branch", "changes"};

static const char *digest_now(struct scope *scope, const struct project *project, const char *label)
{
    return inputs_digest(scope, project, scope_format(scope, "machine:%s", label));
}

static json_t *last_names(const struct project *project, const char *key)
{
    SCOPE(scope);
    json_t *names = json_array(), *values = wording_values(&scope, project, key), *value;
    size_t index;
    json_array_foreach (values, index, value) {
        const char *text = json_is_string(value) ? json_string_value(value)
                                                 : scope_dump(&scope, value, JSON_ENCODE_ANY);
        json_array_append_new(names,
                              json_string(basename(path_absolute(&scope, "/", text ? text : ""))));
    }
    return names;
}

void labels_open(struct scope *scope, const struct watch_plan *plan, struct labels *labels)
{
    *labels = (struct labels){.scope = scope,
                              .plan = plan,
                              .at_start = scope_json(scope, json_object()),
                              .names = scope_json(scope, json_object()),
                              .opened = scope_json(scope, json_object()),
                              .listed = scope_json(scope, json_object()),
                              .repositories = scope_json(scope, json_object()),
                              .reread = scope_json(scope, json_object())};
    const char *key;
    const json_t *unused;
    json_object_foreach (plan->fields, key, unused)
        json_object_set_new(labels->names, key, last_names(plan->project, key));
    for (size_t i = 0; i < ARRAY_LEN(surroundings); i++)
        json_object_set_new(labels->at_start, surroundings[i],
                            json_string(digest_now(scope, plan->project, surroundings[i])));
}

void labels_note_read(struct labels *labels, const char *path, bool is_own)
{
    SCOPE(scope);
    struct bytes text = bytes_of(project_name_of(&scope, labels->plan->project, path));
    struct error ignored;
    if (is_own && !file_read(&scope, path, LARGEST_NOTE, &text, &ignored))
        return;
    labels->has_reread_line |= is_own && text.size && text.size <= LONGEST_LINE;
    const char *key;
    json_t *names, *name;
    size_t index;
    json_object_foreach (labels->names, key, names)
        json_array_foreach (names, index, name)
            if (memmem(text.data, text.size, json_string_value(name), json_string_length(name)))
                path_set_add(is_own ? labels->reread : labels->opened, key);
}

void labels_note_repository(struct labels *labels, const char *path, uint64_t version)
{
    SCOPE(scope);
    if (strstr(path, "/.git/") && name_matches(path, "*/@(HEAD|index|packed-refs|refs/*)") &&
        !path_is_within(path, path_join(&scope, labels->plan->project->root, ".git")))
        json_object_set_new_nocheck(labels->repositories, path, json_integer((json_int_t)version));
}

/* The question. */

static void add_file(const char *path, json_t *files)
{
    const char *language = source_is_python(path)  ? "python"
                           : source_is_shell(path) ? "shell"
                                                   : "other";
    /* Python mentions every label, but uses none unless the source does. It may lie in ~/bin. */
    if (path_is_file(path) && !name_matches(basename(path), "python*([0-9.])"))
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

/* The keys of FILE whose mappings hold one of the fields, as `training` may. */
static json_t *find_sections(const struct watch_plan *plan)
{
    json_t *sections = json_array(), *section, *unused;
    const char *key, *field;
    json_object_foreach (plan->project->config, key, section)
        json_object_foreach (plan->fields, field, unused)
            if (json_object_get(section, field))
                json_array_append_new(sections, json_string(key));
    return sections;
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
    json_object_set_new(question, "sections", find_sections(plan));
    json_object_set(question, "values",
                    plan->project->config ? plan->project->config : json_null());
    json_object_set_new(question, "config",
                        json_string(plan->config ? basename(plan->config) : ""));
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
    SCOPE(scope);
    /* A field is looked for in what the job read back. Any short note may hold another label. */
    return !labels->used || json_object_get(labels->used, label) ||
           (labels->has_reread_line && !strchr(label, ':') &&
            json_object_get(labels->used, scope_format(&scope, "saved %s", label)));
}

/* The inputs. */

/* Whether a label may have chosen one of the job's files, as it does in splits/NAME.txt. */
static bool is_in_a_path(const char *label, bool as_word, json_t *inputs)
{
    const char *name;
    const json_t *unused;
    const size_t size = strlen(label);
    json_object_foreach (inputs, name, unused) {
        if (name_matches(name, "+([a-z]):*") && !name_matches(name, "@(code|unmade):*"))
            continue;
        for (const char *at = name; size && (at = strstr(at, label)); at++)
            if (!as_word || ((at == name || !isalnum((unsigned char)at[-1])) &&
                             !isalnum((unsigned char)at[size])))
                return true;
    }
    return false;
}

/* Without its punctuation, which jobs replace to make a file's name. */
static const char *bare(struct scope *scope, const char *text)
{
    char *kept = scope_text(scope, bytes_of(text)), *end = kept;
    for (; *text; text++)
        if (!ispunct((unsigned char)*text) && *text != ' ')
            *end++ = *text;
    *end = '\0';
    return kept;
}

static bool is_in_a_listing(const struct labels *labels, const char *label)
{
    SCOPE(scope);
    const char *name, *sought = bare(&scope, label);
    const json_t *unused;
    json_object_foreach (labels->listed, name, unused)
        if (*sought && strcasestr(bare(&scope, name), sought))
            return true;
    return false;
}

/* The same for the commit, of which a job may keep only a few digits, or the branch. */
static bool is_revision_in_a_listing(const struct labels *labels, const char *label)
{
    SCOPE(scope);
    const bool is_commit = strcmp(label, "commit") == 0;
    const char *const words[] = {"git",
                                 "-C",
                                 labels->plan->project->root,
                                 "rev-parse",
                                 is_commit ? "--verify" : "--abbrev-ref",
                                 "HEAD",
                                 NULL};
    struct bytes said;
    struct error ignored;
    if (!json_object_size(labels->listed) || !(is_commit || strcmp(label, "branch") == 0) ||
        !helper_run(&scope, words, bytes_of(""), &said, &ignored))
        return false;
    said.size = strcspn(said.data, "\n");
    if (is_commit && said.size > SHORTEST_COMMIT)
        said.size = SHORTEST_COMMIT;
    return is_in_a_listing(labels, basename(scope_text(&scope, said)));
}

/* The same for a file's name without its suffixes. */
static bool is_stem_in_a_listing(const struct labels *labels, const char *path)
{
    SCOPE(scope);
    const char *name = basename(path);
    return is_in_a_listing(labels, scope_text(&scope, (struct bytes){name, strcspn(name, ".")}));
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
    json_t *names, *name;
    size_t index;
    /* One field may tell the job which other to use, as in `group_by: run_name`. */
    json_t *values = scope_json(&scope, json_object());
    script_add_strings(project->config, values);
    json_object_foreach (labels->names, key, names) {
        /* In place of a field that is not there, the job has opened its default. */
        bool is_opened = json_object_get(labels->opened, key) || json_array_size(names) == 0;
        bool is_listed = false;
        json_array_foreach (names, index, name) {
            is_opened = is_opened || is_in_a_path(json_string_value(name), false, inputs);
            is_listed = is_listed || is_in_a_listing(labels, json_string_value(name));
        }
        const bool counts =
            is_listed || json_object_get(values, key) || labels_uses(labels, "field:*") ||
            labels_uses(labels, scope_format(&scope, "field:%s", key)) ||
            (is_opened && labels_uses(labels, scope_format(&scope, "path of field:%s", key))) ||
            (json_object_get(labels->reread, key) &&
             labels_uses(labels, scope_format(&scope, "saved field:%s", key)));
        if (counts && (project->config || json_array_size(names)))
            add_input(project, "field", key, inputs);
        else if (project->config &&
                 labels_uses(labels, scope_format(&scope, "given field:%s", key)))
            add_input(project, "given", key, inputs);
    }
}

/* The job may follow a link to another name. */
static void add_path(const struct project *project, const char *kind, const char *name,
                     json_t *inputs)
{
    SCOPE(scope);
    struct stat status;
    add_input(project, kind, name, inputs);
    if (lstat(project_path_of(&scope, project, name), &status) == 0 && S_ISLNK(status.st_mode))
        add_input(project, "target", name, inputs);
}

/* Returns whether the job uses the time or the mode. */
static bool add_statuses(const struct labels *labels, const char *name, json_t *inputs)
{
    if (labels_uses(labels, "time"))
        add_input(labels->plan->project, "time", name, inputs);
    if (labels_uses(labels, "mode"))
        add_input(labels->plan->project, "mode", name, inputs);
    return labels_uses(labels, "time") || labels_uses(labels, "mode");
}

static void add_paths(const struct labels *labels, json_t *inputs)
{
    SCOPE(scope);
    const struct project *project = labels->plan->project;
    const char *config = project->config_name, *data = project->data_name;
    if (config && (labels_uses(labels, "config") || is_stem_in_a_listing(labels, config) ||
                   (labels_uses(labels, "path of config") && is_in_a_path(config, true, inputs))))
        add_path(project, "named", config, inputs);
    else if (config && labels_uses(labels, "config directory"))
        add_input(project, "named", wording_directory(&scope, project), inputs);

    if (config && labels_uses(labels, "config status"))
        add_statuses(labels, config, inputs);
    const bool uses_status =
        data && labels->has_probed_data &&
        add_statuses(labels,
                     path_is_file(labels->plan->data) ? data : scope_format(&scope, "%s/**", data),
                     inputs);

    const bool uses_suffix = labels->plan->data && !path_is_file(labels->plan->data) &&
                             labels_uses(labels, "suffix of data");
    /* A job that finds its data without being told would not follow --data to another place. */
    if (data && (uses_status || uses_suffix || labels->has_left_data ||
                 labels_uses(labels, "data") || is_stem_in_a_listing(labels, data) ||
                 (labels_uses(labels, "path of data") ? is_in_a_path(data, true, inputs)
                                                      : labels->has_read_data)))
        add_path(project, "data", data, inputs);
    /* Libraries choose how to read a file by its suffix. */
    else if (data && labels->plan->data && path_is_file(labels->plan->data) &&
             strchr(basename(data), '.'))
        add_input(project, "data", scope_format(&scope, "*%s", strrchr(data, '.')), inputs);
}

void labels_add_repositories(const struct labels *labels, struct ledger *ledger)
{
    const char *path;
    const json_t *version;
    if (!labels_uses(labels, "commit") && !labels_uses(labels, "branch") &&
        !labels_uses(labels, "changes") && !labels_uses(labels, "refs"))
        return;
    json_object_foreach (labels->repositories, path, version)
        ledger_add(ledger, EVENT_READ, path, (uint64_t)json_integer_value(version));
}

void labels_add_inputs(const struct labels *labels, json_t *inputs)
{
    SCOPE(scope);
    const struct project *project = labels->plan->project;
    const char *label;
    const json_t *before;
    add_fields(labels, inputs);
    add_paths(labels, inputs);
    if (labels_uses(labels, "changes"))
        add_input(project, "machine", "status", inputs);
    if (labels_uses(labels, "refs"))
        add_input(project, "machine", "refs", inputs);
    json_object_foreach (labels->at_start, label, before) {
        if (!labels_uses(labels, label) && !is_revision_in_a_listing(labels, label))
            continue;
        const char *now = digest_now(&scope, project, label);
        json_object_set_new(
            inputs, scope_format(&scope, "machine:%s", label),
            json_string(strcmp(now, json_string_value(before)) == 0 ? now : INPUT_CHANGED));
    }
    json_object_foreach (labels->used, label, before)
        if (name_matches(label, "@(env|machine):*"))
            json_object_set_new(inputs, label, json_string(inputs_digest(&scope, project, label)));
        else if (name_matches(label, "network:*") &&
                 !json_object_get(project->vouched, strchr(label, ':') + 1))
            json_object_set_new(inputs, label, json_string(INPUT_STREAM));
    if (project->config && (labels_uses(labels, "spelling") || labels_uses(labels, "field:*")))
        wording_add_spellings(project, labels->plan->dropped_keys, inputs);
    if (project->config && (labels_uses(labels, "comments") || labels_uses(labels, "field:*")))
        wording_add_comments(project, inputs);
}
