#include "cli/watcher/survey.h"

#include "cli/project/helper.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/watcher/peers.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    DEEPEST = 32 /* which also ends a loop of links */
};

static void close_directory(void *directory)
{
    closedir(directory);
}

/* Calls `add` on each entry that may count, until it returns false. */
static bool each_entry(const struct watch_plan *plan, const char *directory, int depth, void *found,
                       bool (*add)(const struct watch_plan *, const char *, int, void *))
{
    SCOPE(scope);
    DIR *listing = scope_adopt(&scope, opendir(directory), close_directory);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name, *path = path_join(&scope, directory, name);
        const bool counts = strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
                            !project_lists(plan->project, "files", name) &&
                            !project_lists(plan->project, "not_code", name);
        if (counts && !add(plan, path, depth + 1, found))
            return false;
    }
    return true;
}

static bool is_passed_over(const struct watch_plan *plan, const char *directory)
{
    SCOPE(scope);
    const char *real = path_resolve(&scope, "/", directory);
    return strcmp(real, plan->project->output_dir) == 0 || path_find_above(plan->excluded, real) ||
           path_is_environment(directory);
}

/* Adds the files at or below a path to a set, and gives up if there are many. */
static bool add_few(const struct watch_plan *plan, const char *path, int depth, void *files)
{
    if (path_is_file(path))
        path_set_add(files, path);
    else if (path_is_directory(path) && !is_passed_over(plan, path))
        return depth < DEEPEST && each_entry(plan, path, depth, files, add_few);
    return json_object_size(files) <= INPUT_MANY_FILES;
}

static bool add_if_few(const struct watch_plan *plan, const char *path, struct survey *survey)
{
    SCOPE(scope);
    json_t *files = scope_json(&scope, json_object());
    return add_few(plan, path, 0, files) && json_object_update(survey->files, files) == 0;
}

static bool add_files_or_tree(const struct watch_plan *plan, const char *path, int depth,
                              void *survey)
{
    const char *fixed;
    const json_t *version;
    if (add_if_few(plan, path, survey))
        return true;
    /* As one input it would hold the config, whose budget must be free to change. */
    json_object_foreach (plan->fixed, fixed, version)
        if (path_is_within(fixed, path))
            return each_entry(plan, path, depth, survey, add_files_or_tree);
    path_set_add(((struct survey *)survey)->trees, path);
    return true;
}

/* Adds the paths that `git ls-files` gives with up to three options to a set. */
static bool add_from_git(const struct project *project, const char *const options[3], json_t *paths)
{
    SCOPE(scope);
    /* A repository's own settings could otherwise name a program for git to run. */
    const char *const words[] = {
        "git",      "-C",       project->root, "-c", "core.fsmonitor=", "ls-files", "-z",
        options[0], options[1], options[2],    NULL};
    struct bytes names;
    struct error ignored;
    if (!path_version(path_join(&scope, project->root, ".git")) ||
        !helper_run(&scope, words, bytes_of(""), &names, &ignored))
        return false;
    for (const char *name = names.data; name < names.data + names.size; name += strlen(name) + 1)
        path_set_add(paths, path_absolute(&scope, project->root, name));
    return true;
}

/* New code and configs are often run before git is told of them. Trackers write configs too. */
static void add_untracked_sources(const struct watch_plan *plan, struct survey *survey)
{
    SCOPE(scope);
    json_t *paths = scope_json(&scope, json_object()), *unused;
    const char *path;
    add_from_git(plan->project, (const char *[3]){"--others", "--exclude-standard"}, paths);
    /* Without --exclude-standard it gives what git ignores too, such as a local.yaml, but only in
     * the directories that hold tracked files. */
    add_from_git(plan->project, (const char *[3]){"--others", "--directory"}, paths);
    json_object_foreach (paths, path, unused)
        if (name_matches(path, "*.@(py|sh|yaml|yml|gin|toml)") &&
            !name_matches(path, "*/@(.hydra|wandb|mlruns|lightning_logs|site-packages)/*") &&
            !path_is_within(path, plan->project->output_dir))
            path_set_add(survey->files, path);
}

/* Strings such as "/" and "/usr/bin" name no input, and to count below them would count all. */
static bool is_system_place(const char *path)
{
    return project_is_shared_place(path) ||
           name_matches(path, "/@(etc|@(proc|sys|?(usr/|usr/local/)@(bin|sbin|lib|lib64))?(/*))");
}

static void add_named_directory(const struct watch_plan *plan, const char *directory,
                                struct survey *survey)
{
    SCOPE(scope);
    json_t *files = scope_json(&scope, json_object()), *unused;
    const char *path;
    if (!add_few(plan, directory, 0, files))
        return;
    json_object_update(survey->files, files);
    json_object_foreach (files, path, unused)
        path_set_add(survey->directories, path_parent(&scope, path));
}

static void add_place(const struct watch_plan *plan, const char *path, struct survey *survey)
{
    if (is_system_place(path))
        return;
    path_set_add(survey->places, path);
    if (path_is_file(path))
        json_object_set_new_nocheck(survey->named, path,
                                    json_integer((json_int_t)path_version(path)));
    else if (path_is_directory(path) && !path_is_within(plan->project->root, path))
        add_named_directory(plan, path, survey);
}

/* Expands a leading ~/, $NAME/ or ${NAME}/, and drops file://. */
static const char *expand(struct scope *scope, const char *text)
{
    struct bytes rest = bytes_of(text);
    const char *slash = strchr(text, '/'), *name = text + strspn(text, "${");
    const char *value = NULL;
    if (bytes_skip(&rest, "file://"))
        return rest.data;
    if (bytes_skip(&rest, "~/"))
        value = getenv("HOME");
    else if (text[0] == '$' && slash)
        value = getenv(scope_text(scope, (struct bytes){name, strcspn(name, "}/")}));
    return value && *value ? scope_format(scope, "%s%s", value, slash) : text;
}

static void add_text(const struct watch_plan *plan, const char *text, struct survey *survey)
{
    SCOPE(scope);
    text = expand(&scope, text);
    add_place(plan, path_absolute(&scope, plan->project->cwd, text), survey);

    /* A pattern, as in /data/shard-*.bin, names the directory that it starts in. */
    const char *slash = memrchr(text, '/', strcspn(text, "*?[{"));
    if (slash && strpbrk(text, "*?[{")) {
        const char *directory =
            scope_text(&scope, (struct bytes){text, (size_t)(slash - text) + 1});
        add_place(plan, path_absolute(&scope, plan->project->cwd, directory), survey);
    }
}

void survey_texts(struct scope *scope, const struct watch_plan *plan, json_t *texts,
                  struct survey *survey)
{
    *survey = (struct survey){.named = scope_json(scope, json_object()),
                              .places = scope_json(scope, json_object()),
                              .files = scope_json(scope, json_object()),
                              .directories = scope_json(scope, json_object()),
                              .trees = scope_json(scope, json_object())};
    const char *text;
    const json_t *unused;
    json_object_foreach (texts, text, unused)
        add_text(plan, text, survey);
}

void survey_take(struct scope *scope, const struct watch_plan *plan, struct survey *survey)
{
    survey_texts(scope, plan, plan->texts, survey);
    survey->is_under_git =
        add_from_git(plan->project, (const char *[3]){"--recurse-submodules"}, survey->files);
    if (survey->is_under_git)
        add_untracked_sources(plan, survey);
    else
        each_entry(plan, plan->project->root, 0, survey, add_files_or_tree);
    json_object_update(survey->files, plan->configs);

    json_t *import_path = path_list(scope, "PYTHONPATH", plan->project->cwd), *unused;
    const char *directory;
    json_object_foreach (import_path, directory, unused) {
        if (!path_is_within(directory, plan->project->root) &&
            !path_is_within(plan->project->root, directory) &&
            !project_is_software(plan->project, directory) &&
            !path_is_client(path_join(scope, directory, "expid")))
            add_if_few(plan, directory, survey);
    }
}

const char *survey_find_newer(struct scope *scope, const struct watch_plan *plan, const char *uri,
                              const struct timespec *time)
{
    struct survey survey;
    struct stat status;
    const char *path;
    const json_t *unused;
    survey_take(scope, plan, &survey);
    peers_drop(plan, survey.files);
    json_object_update(survey.files, survey.named);
    json_object_foreach (survey.files, path, unused)
        if (!json_object_get(plan->fixed, path) && !path_is_within(path, uri) &&
            !project_never_counts(plan->project, path) &&
            (stat(path, &status) != 0 || inputs_is_after(&status.st_ctim, time)))
            return path;
    json_object_foreach (survey.trees, path, unused) {
        const char *digest = inputs_tree_digest(scope, plan->project, path, time);
        if (!digest || strcmp(digest, INPUT_CHANGED) == 0)
            return path;
    }
    return NULL;
}

void survey_add_untracked(const struct watch_plan *plan, struct survey *survey)
{
    SCOPE(scope);
    static const char *const options[] = {"--others", "--exclude-standard", "--directory"};
    json_t *paths = scope_json(&scope, json_object()), *unused;
    const char *path;
    add_from_git(plan->project, options, paths);
    json_object_foreach (paths, path, unused)
        if (!project_lists(plan->project, "not_code", basename(path)))
            add_files_or_tree(plan, path, 0, survey);
}

json_t *survey_list_untracked(struct scope *scope, const struct project *project)
{
    json_t *paths = scope_json(scope, json_object());
    add_from_git(project, (const char *[3]){"--others", "--directory"}, paths);
    return paths;
}
