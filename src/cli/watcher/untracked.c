#include "cli/watcher/untracked.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/watcher/peers.h"

#include <dirent.h>
#include <fts.h>
#include <unistd.h>

enum {
    DEEPEST = 32 /* which also ends a loop of links */
};

/* The scheduler opens the job's log before the launch, under any name that the user likes. */
static bool is_own_output(const struct stat *status)
{
    struct stat own;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &own) == 0 && own.st_dev == status->st_dev && own.st_ino == status->st_ino)
            return true;
    return false;
}

/* Whether nothing at or below the path has been written since the job started. */
static bool is_at_rest(const struct trace *trace, const char *path)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, NULL);
    bool rests = walk;
    for (const FTSENT *entry; rests && (entry = fts_read(walk));)
        rests = entry->fts_info == FTS_NS ||
                !(inputs_is_after(&entry->fts_statp->st_ctim, &trace->tracked.started) ||
                  is_own_output(entry->fts_statp));
    if (walk)
        fts_close(walk);
    return rests;
}

static bool holds_any(const char *directory, json_t *paths)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (paths, path, unused)
        if (path_is_within(path, directory))
            return true;
    return false;
}

static bool is_left_out(const struct trace *trace, const char *path, const char *real)
{
    const struct watch_plan *plan = trace->plan;
    return project_lists(plan->project, "files", basename(path)) ||
           project_lists(plan->project, "not_code", basename(path)) ||
           name_matches(basename(path), "?(slurm?([-_]))log?(s)") ||
           json_object_get(plan->fixed, path) || json_object_get(trace->survey.files, path) ||
           path_is_within(real, plan->project->output_dir) ||
           path_find_above(plan->excluded, real) || path_is_environment(path);
}

/* A directory is one input if it can be, so that a new file in it counts too. */
static void add_path(const struct trace *trace, const char *path, int depth, json_t *found)
{
    SCOPE(scope);
    const struct watch_plan *plan = trace->plan;
    const char *real = path_resolve(&scope, "/", path);
    const bool is_directory = path_is_directory(path);
    if (is_left_out(trace, path, real) || !(is_directory || path_is_file(path)) ||
        path_is_within(plan->project->root, real))
        return;
    const bool is_whole =
        !is_directory || !(holds_any(path, plan->fixed) || holds_any(real, plan->excluded) ||
                           path_is_within(plan->project->output_dir, real));
    if (is_whole && is_at_rest(trace, path)) {
        const char *name =
            scope_format(&scope, "%s%s", project_name_of(&scope, plan->project, path),
                         is_directory ? "/**" : "");
        const char *digest = inputs_digest(&scope, plan->project, name);
        if (digest && is_at_rest(trace, path)) {
            json_object_set_new_nocheck(found, path, json_pack("{s:s}", name, digest));
            return;
        }
    }
    DIR *listing = is_directory && depth < DEEPEST ? opendir(path) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (!name_matches(entry->d_name, "@(.|..)"))
            add_path(trace, path_join(&scope, path, entry->d_name), depth + 1, found);
    if (listing)
        closedir(listing);
}

/* A new file beside tracked ones counts, except where jobs write and where configs are added. */
static void add_listings(const struct trace *trace, json_t *inputs)
{
    SCOPE(scope);
    const struct watch_plan *plan = trace->plan;
    json_t *directories = scope_json(&scope, json_object()), *unused;
    const char *path;
    json_object_foreach (trace->survey.files, path, unused)
        if (path_is_within(path, plan->project->root))
            path_set_add(directories, path_parent(&scope, path));
    json_object_foreach (directories, path, unused) {
        const char *name =
            scope_format(&scope, "%s/", project_name_of(&scope, plan->project, path));
        if (path_is_within(plan->project->root, path) ||
            path_is_within(plan->project->output_dir, path) ||
            (plan->config && path_is_within(plan->config, path)) || json_object_get(inputs, name) ||
            is_left_out(trace, path, path))
            continue;
        const char *digest = inputs_digest(&scope, plan->project, name);
        if (digest && is_at_rest(trace, path))
            json_object_set_new(inputs, name, json_string(digest));
    }
}

void untracked_add_inputs(const struct trace *trace, json_t *inputs)
{
    SCOPE(scope);
    const struct watch_plan *plan = trace->plan;
    json_t *paths = survey_list_untracked(&scope, plan->project);
    json_t *found = scope_json(&scope, json_object()), *input;
    json_t *beside = scope_json(&scope, json_copy(trace->survey.files));
    const char *path, *directory = plan->config ? path_parent(&scope, plan->config) : "";
    json_object_foreach (paths, path, input)
        add_path(trace, path, 0, found);
    add_listings(trace, inputs);

    /* Only those beside FILE can be a sweep's other configs, and the rest may be large. */
    json_object_foreach (found, path, input)
        if (strcmp(path_parent(&scope, path), directory) == 0)
            path_set_add(beside, path);
        else
            json_object_update_missing(inputs, input);
    peers_drop(plan, beside);
    json_object_foreach (found, path, input)
        if (json_object_get(beside, path))
            json_object_update_missing(inputs, input);
}
