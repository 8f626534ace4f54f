#include "cli/launch/links.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"

#include <fts.h>
#include <sys/stat.h>

/* Trackers link to their logs, and the data and the stages count in ways of their own. */
static bool may_be_written_over(const struct watch_plan *plan, const char *directory,
                                const char *target)
{
    return !path_is_within(target, directory) && !path_is_within(directory, target) &&
           !path_is_within(plan->project->root, target) &&
           !path_find_above(plan->excluded, target) && !path_find_above(plan->outputs, target) &&
           !project_lists(plan->project, "not_code", basename(target)) &&
           !project_is_software(plan->project, target);
}

static json_t *find_targets(struct scope *scope, const struct watch_plan *plan,
                            const char *directory, bool with_hard)
{
    json_t *targets = scope_json(scope, json_object());
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        SCOPE(scratch);
        const char *target =
            entry->fts_info == FTS_SL ? path_resolve(&scratch, "/", entry->fts_path) : NULL;
        if (target && may_be_written_over(plan, directory, target))
            path_set_add(targets, target);
        else if (with_hard && entry->fts_info == FTS_F && entry->fts_statp->st_nlink > 1)
            path_set_add(targets, entry->fts_path);
    }
    if (walk)
        fts_close(walk);
    return targets;
}

void links_add_inputs(const struct watch_plan *plan, const char *directory, bool with_hard,
                      json_t *inputs)
{
    SCOPE(scope);
    json_t *targets = find_targets(&scope, plan, path_resolve(&scope, "/", directory), with_hard);
    const bool are_many = json_object_size(targets) > INPUT_MANY_FILES;
    const char *target;
    const json_t *unused;
    json_object_foreach (targets, target, unused) {
        SCOPE(scratch);
        const char *path =
            are_many && path_is_file(target) ? path_parent(&scratch, target) : target;
        const char *name =
            scope_format(&scratch, "%s%s", project_name_of(&scratch, plan->project, path),
                         path_is_directory(path) ? "/**" : "");
        if (json_object_get(inputs, name))
            continue;
        const char *digest = inputs_digest(&scratch, plan->project, name);
        json_object_set_new(inputs, name, json_string(digest ? digest : INPUT_CHANGED));
    }
}
