#include "cli/project/code.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "config/members.h"
#include "content/content.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LABEL "label"

/* A mistyped path must not pass for a label, under which edits would go unseen. */
static bool is_label(const char *part)
{
    struct stat status;
    return lstat(part, &status) != 0 &&
           (strpbrk(part, "@:") || fnmatch("@(*/*|*.+([A-Za-z]))", part, FNM_EXTMATCH) != 0);
}

static void add_each(const json_t *list, json_t *set)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        path_set_add(set, json_string_value(json_array_get(list, i)));
}

/* The key of a file in the field. It must not pass for that of a variable or an option. */
static const char *key_of(struct scope *scope, const char *root, const char *path)
{
    const char *ups = "";
    for (; !path_is_within(path, root); root = path_parent(scope, root))
        ups = scope_format(scope, "../%s", ups);
    const char *name = scope_format(scope, "%s%s", ups, path + strlen(root) + (root[1] != '\0'));
    return strchr("$-", *name) ? scope_format(scope, "./%s", name) : name;
}

static bool ask_python(struct scope *scope, const struct project *project, const json_t *parts,
                       struct code *code, struct error *err)
{
    json_t *question = scope_json(scope, json_pack("{s:O}", "parts", parts)), *reply, *file;
    size_t index;
    json_object_set_new(question, "root", json_string(project->root));
    if (!source_ask(scope, project, question, &reply, err))
        return false;

    code->field = member_get(reply, "code");
    json_array_foreach (member_get(reply, "files"), index, file) {
        const char *key = key_of(scope, member_text(reply, "root"), json_string_value(file));
        json_object_set(code->files, json_string_value(file), member_get(code->field, key));
    }
    code->reads_any_variable = member_bool(reply, "all_variables", false);
    add_each(member_get(reply, "variables"), code->variables);
    add_each(member_get(reply, "named"), code->texts);
    add_each(member_get(reply, "named_directories"), code->texts);
    return true;
}

/* Labels and single files in other languages need no Python. */
static bool read_plain_parts(struct scope *scope, const struct project *project,
                             const json_t *parts, struct code *code, struct error *err)
{
    code->field = scope_json(scope, json_object());
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const char *part = json_string_value(json_array_get(parts, i));
        struct content content;
        if (is_label(part)) {
            json_object_set_new(code->field, part, json_string(LABEL));
            continue;
        }
        if (!content_identify(scope, part, &(struct content_options){0}, &content, err))
            return false;
        const char *path = path_absolute(scope, project->cwd, part);
        if (!path_is_within(path, project->root))
            path = path_resolve(scope, project->cwd, part);
        json_object_set_new_nocheck(code->files, path, json_string(content.id));
        if (json_object_set_new(code->field, key_of(scope, project->root, path),
                                json_string(content.id)) != 0)
            return error_set(err, ERROR_INPUT, "a path is not UTF-8");
    }
    if (json_object_size(code->field) == 1 && json_object_size(code->files) == 0)
        code->field = json_array_get(parts, 0);
    return true;
}

static bool needs_python(const struct project *project, const json_t *parts)
{
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const char *part = json_string_value(json_array_get(parts, i));
        if (!is_label(part) &&
            (!project->root || path_is_directory(part) || source_is_python(part)))
            return true;
    }
    return false;
}

bool code_read(struct scope *scope, const struct project *project, const json_t *parts,
               struct code *code, struct error *err)
{
    *code = (struct code){.files = scope_json(scope, json_object()),
                          .variables = scope_json(scope, json_object()),
                          .texts = scope_json(scope, json_object())};
    return needs_python(project, parts) ? ask_python(scope, project, parts, code, err)
                                        : read_plain_parts(scope, project, parts, code, err);
}

static bool is_among(const struct project *project, const json_t *parts, const char *path)
{
    SCOPE(scope);
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const char *part = json_string_value(json_array_get(parts, i));
        if (strcmp(path_resolve(&scope, project->cwd, part), path_resolve(&scope, "/", path)) == 0)
            return true;
    }
    return false;
}

void code_drop_configs(const struct project *project, const json_t *parts, const char *config,
                       struct code *code, json_t *dropped)
{
    const char *path;
    const json_t *unused;
    void *spare;
    json_object_foreach_safe (code->files, spare, path, unused) {
        SCOPE(scope);
        const bool is_config =
            (config && strcmp(path, config) == 0) ||
            (name_matches(path, "*.@(yaml|yml|json|toml)") && !is_among(project, parts, path));
        if (!is_config || json_object_size(code->files) == 1)
            continue;
        path_set_add(dropped, path);
        json_object_del(code->field, key_of(&scope, project->root, path));
        json_object_del(code->files, path);
    }
}

void code_add_script(struct scope *scope, const struct project *project, const char *text,
                     struct code *code)
{
    const char *name;
    const json_t *unused;
    script_add_pieces(text, code->texts);
    json_t *names = scope_json(scope, json_object());
    script_add_variables(project, text, names);
    json_object_update(code->variables, names);
    json_object_foreach (names, name, unused) {
        const char *value = getenv(name);
        if (value && json_is_string(code->field))
            code->field =
                scope_json(scope, json_pack("{s:s}", json_string_value(code->field), LABEL));
        if (value)
            json_object_set_new(code->field, scope_format(scope, "$%s", name),
                                json_string(inputs_text_digest(scope, bytes_of(value))));
    }
}
