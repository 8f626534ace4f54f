#include "cli/watcher/trackers.h"

#include "cli/project/paths.h"

#include <fnmatch.h>
#include <stdlib.h>

enum {
    MOST_TRACKERS = 8, /* which leaves room for those that the job links itself */
    MLFLOW_ID_SIZE = 32,
};

static void add(json_t *trackers, const char *name, const char *variable, const char *id,
                const char *directory)
{
    /* A run that its variable names was linked at the launch. */
    const char *named = getenv(variable);
    const bool is_linked = named && strcmp(named, id) == 0;
    if (!is_linked && json_object_size(trackers) < MOST_TRACKERS && !json_object_get(trackers, id))
        json_object_set_new(
            trackers, id,
            json_pack("{s:s, s:s, s:s+}", "name", name, "id", id, "url", "file://", directory));
}

void trackers_note_write(json_t *trackers, const char *path)
{
    const bool is_log = strcmp(basename(path), "debug.log") == 0;
    if (!is_log && strcmp(basename(path), "meta.yaml") != 0)
        return;

    /* W&B writes run-DATE_TIME-ID/logs/debug.log, and MLflow's file store ID/meta.yaml. */
    SCOPE(scope);
    const char *parent = path_parent(&scope, path);
    const char *directory = is_log && parent[1] ? path_parent(&scope, parent) : parent;
    const char *name = basename(directory);
    if (is_log && fnmatch("?(offline-)run-+([0-9_])-?*", name, FNM_EXTMATCH) == 0)
        add(trackers, "wandb", "WANDB_RUN_ID", strchr(strstr(name, "run-") + 4, '-') + 1,
            directory);
    if (!is_log && strlen(name) == MLFLOW_ID_SIZE && !name[strspn(name, "0123456789abcdef")])
        add(trackers, "mlflow", "MLFLOW_RUN_ID", name, directory);
}
