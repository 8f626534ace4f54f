/* The old results list the files that the old code read. New code may read others, and an edit to
 * one of those would then go unseen. So a declaration also carries the digests of the files that
 * the new model may read, and a hit needs them unchanged until that code has recorded its own. */
#include "cli/equate/equate.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/source.h"
#include "cli/watcher/survey.h"
#include "config/members.h"
#include "config/tree.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

/* The files in a model's `code`, by name, or else its label. */
static json_t *code_of(struct scope *scope, const json_t *model)
{
    json_t *code = member_get(member_get(model, "config"), "code");
    json_t *parts = scope_json(scope, json_object()), *digest;
    const char *key;
    if (json_is_string(code))
        json_object_set_new(parts, json_string_value(code), json_string("label"));
    json_object_foreach (code, key, digest)
        if (key[0] != '$' && key[0] != '-')
            json_object_set(parts, key, digest);
    return parts;
}

/* Whether a launcher made the model, and will so be able to check files. */
static bool is_launched(const struct equating *it, const json_t *parts)
{
    const char *key;
    size_t index;
    const json_t *item;
    json_array_foreach (it->checkpoints, index, item)
        if (member_get(item, "input_set"))
            return true;
    json_object_foreach ((json_t *)parts, key, item) {
        struct bytes digest = tree_bytes(item);
        if (bytes_skip(&digest, "ast-sha256:") ||
            (bytes_skip(&digest, "sha256:") &&
             member_get(member_get(it->new, "config"), "command")))
            return true;
    }
    return false;
}

/* Gives the paths of the new code's files. In another directory, the wrong files would be sent. */
static bool find_code(const struct equating *it, json_t *parts, json_t *paths, struct error *err)
{
    const char *key, *lacking = NULL, *home = getenv("HOME");
    const json_t *digest;
    json_object_foreach (parts, key, digest) {
        const char *path = project_path_of(it->scope, &it->project, key);
        if (bytes_are(tree_bytes(digest), "label"))
            continue;
        if (path_is_file(path))
            path_set_add(paths, path);
        else
            lacking = key;
    }
    if (lacking && json_object_size(paths) == 0)
        return error_set(err, ERROR_INPUT,
                         "the new model's %s is not in %s; run this in its project, since the "
                         "project's other files are noted too",
                         lacking, it->project.root);
    return lacking || json_object_size(paths) > 0 ||
           !path_is_within(home ? home : "/", it->project.root) ||
           error_set(err, ERROR_INPUT, "run this in the project, since its files are noted too");
}

/* The strings of the new config that the old one lacks. A field that may hold any value has none.
 */
static void add_new_texts(const struct equating *it, json_t *texts)
{
    json_t *old = scope_json(it->scope, json_object()), *value;
    json_t *leaves = describe_leaves(it->scope, member_get(it->new, "config"));
    const char *key;
    size_t index;
    json_array_foreach (member_get(it->remote.body, "any_value"), index, value)
        if (strncmp(json_string_value(value), "/model/", strlen("/model/")) == 0)
            json_object_del(leaves, json_string_value(value) + strlen("/model"));
    script_add_strings(leaves, texts);
    script_add_strings(member_get(it->old, "config"), old);
    json_object_foreach (old, key, value)
        json_object_del(texts, key);
}

/* Adds the strings of a file of code. A quoted file name is also noted if no such file exists,
 * since the code may read it as soon as one does. */
static void add_code_texts(const struct equating *it, const char *path, json_t *texts,
                           json_t *files)
{
    SCOPE(scope);
    char *rest = scope_text(&scope, bytes_of(script_load(&scope, path)));
    if (source_is_shell(path))
        script_add_pieces(rest, texts);
    for (const char *piece; (piece = strsep(&rest, "\"'"));) {
        if (!*piece || strlen(piece) >= NAME_MAX || strpbrk(piece, " \t\r\n()[],=:"))
            continue;
        const char *beside = path_absolute(&scope, path_parent(&scope, path), piece);
        const char *here = path_absolute(&scope, it->project.cwd, piece);
        path_set_add(texts, piece);
        path_set_add(texts, beside);
        if (fnmatch("[!.]*([!{*$]).+([A-Za-z0-9])", piece, FNM_EXTMATCH) == 0) {
            path_set_add(files, beside);
            path_set_add(files, here);
        }
    }
}

/* Attempts write in ROOT/RUN/CLAIM, each named by 12 digits. Nothing in such a root is an input. */
static void exclude_outputs(const struct equating *it, json_t *excluded)
{
    size_t index;
    const json_t *checkpoint;
    json_array_foreach (it->checkpoints, index, checkpoint) {
        const char *uri = member_text(checkpoint, "uri");
        const char *run =
            strstr(uri, scope_format(it->scope, "/%.12s/", member_text(checkpoint, "run")));
        const char *root =
            run ? scope_text(it->scope, (struct bytes){uri, (size_t)(run - uri)}) : uri;
        if (root[0] == '/' && !path_is_within(it->project.root, root))
            path_set_add(excluded, root);
    }
}

/* A command names its interpreter, which lies elsewhere on a teammate's machine. */
static bool is_installed(const struct equating *it, const char *path)
{
    SCOPE(scope);
    while ((path = path_parent(&scope, path)) && !path_is_within(it->project.root, path))
        if (path_is_environment(path))
            return true;
    return false;
}

static void add_name(const struct equating *it, const json_t *excluded, const char *path,
                     const char *ending, json_t *names)
{
    const char *name = project_name_of(it->scope, &it->project, path);
    if (path_find_above(excluded, path) || project_never_counts(&it->project, path) ||
        project_lists(&it->project, "not_code", basename(path)) || is_installed(it, path))
        return;
    /* Python source counts by its syntax, so that a comment costs nothing. */
    const char *kind = !*ending && path_is_file(path) && source_is_python(path) ? "code:" : "";
    json_array_append_new(names, json_sprintf("%s%s%s", kind, name, ending));
}

static bool digest_found(struct equating *it, const json_t *excluded, const struct survey *survey,
                         struct error *err)
{
    json_t *names = scope_json(it->scope, json_array()), *files = json_object(), *item;
    const char *key;
    json_object_set_new(it->remote.body, "files", files);
    json_object_foreach (survey->files, key, item)
        add_name(it, excluded, key, "", names);
    json_object_foreach (survey->trees, key, item)
        add_name(it, excluded, key, "/**", names);
    inputs_digest_all(&it->project, names, files);
    json_object_foreach (files, key, item)
        if (!json_is_string(item))
            return error_set(err, ERROR_INPUT,
                             "cannot read %s; if the new code does not read it, say --unread", key);
    return true;
}

bool equate_add_files(struct equating *it, struct error *err)
{
    struct scope *scope = it->scope;
    json_t *parts = code_of(scope, it->new), *code = scope_json(scope, json_object());
    json_t *quoted = scope_json(scope, json_object()), *unused;
    const bool is_new_code = !tree_equal(parts, code_of(scope, it->old));
    struct watch_plan plan = {.project = &it->project,
                              .fixed = code,
                              .texts = scope_json(scope, json_object()),
                              .excluded = scope_json(scope, json_object())};
    const char *path;
    for (size_t i = 0; (path = option_nth(it->remote.call, "unread", i)); i++)
        path_set_add(plan.excluded, path_absolute(scope, it->project.cwd, path));
    if (!is_launched(it, parts) || path_find_above(plan.excluded, it->project.root))
        return true;
    exclude_outputs(it, plan.excluded);

    struct survey survey;
    if (!is_new_code) {
        add_new_texts(it, plan.texts);
        survey_texts(scope, &plan, plan.texts, &survey);
    } else {
        if (!find_code(it, parts, code, err))
            return false;
        script_add_strings(member_get(it->new, "config"), plan.texts);
        json_object_foreach (code, path, unused)
            add_code_texts(it, path, plan.texts, quoted);
        survey_take(scope, &plan, &survey);
        survey_add_untracked(&plan, &survey);
    }
    json_object_update(survey.files, survey.named);
    json_object_update(survey.files, quoted);
    if (is_new_code)
        equate_drop_unread(it, code, survey.files);
    return digest_found(it, plan.excluded, &survey, err) && equate_add_stages(it, err);
}
