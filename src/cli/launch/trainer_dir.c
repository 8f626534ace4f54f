#include "cli/launch/trainer_dir.h"

#include "cli/output/print.h"
#include "cli/project/source.h"
#include "config/members.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

static int is_checkpoint(const struct dirent *entry)
{
    return fnmatch("checkpoint-+([0-9])", entry->d_name, FNM_EXTMATCH) == 0;
}

/* Asks what folders/__main__.py describes. Python is started only if a checkpoint is new. */
static json_t *ask(struct scope *scope, const struct project *project, const char *directory,
                   const json_t *known)
{
    json_t *paths = scope_json(scope, json_array()), *reply;
    struct dirent **entries = NULL;
    const int count = scandir(directory, &entries, is_checkpoint, versionsort);
    for (int i = 0; i < count; i++) {
        const char *path = scope_format(scope, "%s/%s", directory, entries[i]->d_name);
        if (!json_object_get(known, path))
            json_array_append_new(paths, json_string(path));
        free(entries[i]);
    }
    free(entries);

    struct error err;
    if (json_array_size(paths) == 0)
        return NULL;
    if (source_ask_package(scope, project, "folders", paths, &reply, &err))
        return reply;
    print_note("cannot read the Trainer's checkpoints: %s", err.message);
    return NULL;
}

json_t *trainer_dir_records(struct scope *scope, const struct project *project,
                            const char *directory, const json_t *known)
{
    return member_get(ask(scope, project, directory, known), "records");
}

json_t *trainer_dir_best_metrics(struct scope *scope, const struct project *project,
                                 const char *directory)
{
    return member_get(ask(scope, project, directory, NULL), "best_metrics");
}
