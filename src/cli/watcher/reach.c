#include "cli/watcher/reach.h"

#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "cli/project/spares.h"

#include <stdlib.h>

/* Bytecode is among these for the sake of a module that is shipped without its source. */
#define BACK_UP "@(*.@(orig|bak|pyc|[oe]+([0-9]))|" SPARES_LOGS ")"

bool reach_is_near(const struct watch_plan *plan, const json_t *places, const char *path)
{
    const struct project *project = plan->project;
    return path_is_within(path, project->root) || path_is_within(path, project->output_dir) ||
           path_find_above(places, path);
}

static bool is_in_installation(const char *path)
{
    SCOPE(scope);
    for (const char *up = path; (up = path_parent(&scope, up));)
        if (path_is_installation(up))
            return true;
    return false;
}

/* SQLite makes this from the database's log, and its readers write to it. */
static bool is_sqlite_index(const char *path)
{
    SCOPE(scope);
    return name_matches(path, "*?-shm") &&
           path_is_file(scope_text(&scope, (struct bytes){path, strlen(path) - strlen("-shm")}));
}

/* What looks like a back-up or a log, as model.orig does, is data if it is asked for by name. */
static bool never_counts(const struct watch_plan *plan, const json_t *places, const char *path)
{
    const struct project *project = plan->project;
    const char *place = path_find_above(places, path);
    const bool is_asked_for = place && name_matches(basename(place), BACK_UP);
    return (!is_asked_for && project_never_counts(project, path)) || is_sqlite_index(path);
}

bool reach_is_watched(const struct watch_plan *plan, const json_t *places, const char *path)
{
    /* Packages install Python's programs there. A shell script is more likely the user's own. */
    const bool is_own_script = name_matches(path, "*/.local/bin/*") && source_is_shell(path);
    return (reach_is_near(plan, places, path) || is_own_script ||
            !(project_is_software(plan->project, path) || is_in_installation(path))) &&
           !path_find_above(plan->excluded, path) && !never_counts(plan, places, path);
}

bool reach_is_lasting(const struct watch_plan *plan, const char *path)
{
    const char *const temporary[] = {"/tmp",
                                     "/var/tmp",
                                     "/dev/shm",
                                     getenv("TMPDIR"),
                                     getenv("SLURM_TMPDIR"),
                                     getenv("LOCAL_SCRATCH")};
    for (size_t i = 0; i < ARRAY_LEN(temporary); i++)
        if (temporary[i] && *temporary[i] && path_is_within(path, temporary[i]) &&
            !path_is_within(plan->project->root, temporary[i]))
            return false;
    return true;
}

void reach_note_read(const struct watch_plan *plan, json_t *places, const char *path)
{
    SCOPE(scope);
    if (strstr(path, "/__pycache__/") ||
        (name_matches(basename(path), SPARES_LOGS) && spares_is_own_log(path)))
        return;
    for (const char *up = path; up && !path_is_within(plan->project->root, up);
         up = path_parent(&scope, up))
        if (name_matches(basename(up), BACK_UP) && !project_is_software(plan->project, up))
            path_set_add(places, up);
}

bool reach_is_on_the_way(const struct project *project, const char *directory)
{
    return path_is_within(project->root, directory) || path_is_within(project->cwd, directory) ||
           path_is_within(project->output_dir, directory) ||
           path_is_within(directory, project->output_dir);
}
