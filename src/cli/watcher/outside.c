#include "cli/watcher/outside.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"

#include <stdlib.h>
#include <unistd.h>

/* A path that the config, the command or the code spells out is the same from anywhere. */
static bool is_spelt_out(const struct watch_plan *plan, struct bytes path)
{
    return memmem(plan->spelling.data, plan->spelling.size, path.data, path.size) != NULL;
}

static bool may_locate_files(const struct project *project, const char *name)
{
    return name_matches(name, "@(HOME|XDG_@(CACHE|DATA)_HOME)") ||
           !(name_matches(name, "EXPID_*") || project_lists(project, "session_variables", name));
}

/* The variables whose values hold a directory, as a set of names by directory. */
static json_t *find_variables(struct scope *scope, const struct watch_plan *plan)
{
    json_t *by_directory = scope_json(scope, json_object());
    for (char **setting = environ; *setting; setting++) {
        char *rest = scope_text(scope, bytes_of(*setting));
        const char *name = strsep(&rest, "=");
        for (const char *entry; (entry = strsep(&rest, ":"));) {
            if (entry[0] != '/' || is_spelt_out(plan, bytes_of(entry)) ||
                !may_locate_files(plan->project, name))
                continue;
            const char *directory = path_absolute(scope, "/", entry);
            if (!json_object_get(by_directory, directory))
                json_object_set_new_nocheck(by_directory, directory, json_object());
            path_set_add(json_object_get(by_directory, directory), name);
        }
    }
    return by_directory;
}

static void add_input(const struct project *project, const char *name, json_t *added)
{
    SCOPE(scope);
    json_object_set_new(added, name, json_string(inputs_digest(&scope, project, name)));
}

/* The way to `path` from the project, as in ../w, or NULL if the job cannot have come that way. */
static const char *relative_name(struct scope *scope, const struct watch_plan *plan,
                                 const char *path)
{
    const char *ups = "", *shared = plan->project->root;
    for (; !path_is_within(path, shared); shared = path_parent(scope, shared))
        ups = scope_format(scope, "../%s", ups);
    const char *rest = path + strlen(shared);
    if (!shared[1] || !*rest || rest[1] == '.')
        return NULL;
    const struct bytes branch = {path, strlen(shared) + 1 + strcspn(rest + 1, "/")};
    return is_spelt_out(plan, branch) ? NULL : scope_format(scope, "%s%s", ups, rest + 1);
}

/* The user, the host or the cluster may choose a file, as in conf/$USER.sh. */
static void add_owners(const struct watch_plan *plan, const char *path, json_t *added)
{
    static const struct {
        const char *variable, *other_sign;
    } owners[] = {{"USER", "getuser("},
                  {"USER", "whoami"},
                  {"LOGNAME", "getlogin("},
                  {"HOSTNAME", "hostname"},
                  {"SLURM_CLUSTER_NAME", "CLUSTER"},
                  {"SLURM_JOB_PARTITION", "PARTITION"}};
    SCOPE(scope);
    for (size_t i = 0; i < ARRAY_LEN(owners); i++) {
        const char *value = getenv(owners[i].variable);
        if (value && *value && strstr(path, value) &&
            (is_spelt_out(plan, bytes_of(owners[i].variable)) ||
             is_spelt_out(plan, bytes_of(owners[i].other_sign))))
            add_input(plan->project, scope_format(&scope, "env:%s", owners[i].variable), added);
    }
}

void outside_add_origins(const struct watch_plan *plan, json_t *inputs)
{
    SCOPE(scope);
    const struct project *project = plan->project;
    json_t *variables = find_variables(&scope, plan), *added = scope_json(&scope, json_object());
    const char *name, *variable;
    json_t *digest, *unused;
    json_object_foreach (inputs, name, digest) {
        SCOPE(scratch);
        struct bytes rest = bytes_of(name);
        const char *kind = bytes_skip(&rest, "code:") ? "code:" : "", *path = rest.data;
        if (path[strcspn(path, ":/")] != ':')
            add_owners(plan, path, added);
        if (path[0] != '/')
            continue;
        if (path_is_within(path, project->cwd))
            add_input(project, "cwd:", added);
        /* Libraries look for much in vain. Only what the job's own text names is followed then. */
        const bool is_absent = strcmp(json_string_value(digest), INPUT_ABSENT) == 0;
        if (is_absent && !is_spelt_out(plan, bytes_of(basename(path))))
            continue;

        const char *relative = relative_name(&scratch, plan, path);
        const char *directory = path_find_above(variables, path);
        if (relative)
            json_object_set(added, scope_format(&scratch, "%s%s", kind, relative), digest);
        json_object_foreach (directory ? json_object_get(variables, directory) : NULL, variable,
                             unused)
            add_input(project, scope_format(&scratch, "env:%s", variable), added);
    }
    json_object_update_missing(inputs, added);
}
