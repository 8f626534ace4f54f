#include "cli/watcher/unseen.h"

#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/script.h"
#include "cli/project/variables.h"
#include "cli/watcher/peers.h"
#include "cli/watcher/reach.h"

enum {
    LARGEST_CONFIG = 64 << 10
};

/* Counts a file that the job may have read unseen. It must be as it was when the job started. */
static void add_unseen_file(struct trace *trace, struct ledger *ledger, const char *path)
{
    SCOPE(scope);
    struct stat status;
    const char *real = trace_resolve(&scope, trace, path, true);
    if (!real || !reach_is_watched(trace->plan, trace->survey.places, path) ||
        trace_is_settled(trace, EVENT_PROBE, real))
        return;
    const bool exists = stat(path, &status) == 0;
    const bool is_newer = exists && inputs_is_after(&status.st_ctim, &ledger->started);
    const uint64_t version = exists ? file_version(&status) : VERSION_ABSENT;
    if (!exists || S_ISREG(status.st_mode))
        ledger_add(ledger, ledger == &trace->tracked ? EVENT_READ : EVENT_PROBE, path,
                   is_newer ? VERSION_UNKNOWN : version);
}

void unseen_add_late_places(struct trace *trace)
{
    SCOPE(scope);
    struct survey late;
    const char *path;
    const json_t *unused;
    survey_texts(&scope, trace->plan, trace->seen.texts, &late);
    json_object_clear(trace->seen.texts);
    json_object_update(late.files, late.named);
    json_object_update(trace->survey.places, late.places);
    json_object_foreach (late.files, path, unused)
        if (!path_is_within(path, trace->plan->project->root))
            add_unseen_file(trace, &trace->seen, path);
}

/* Any of the project's files may name weights or a list that git does not track. What has changed
 * since the launch is taken for an output, and so is a directory in the project. */
static void add_named_by_tracked(struct trace *trace)
{
    SCOPE(scope);
    struct survey named;
    struct stat status;
    const char *path;
    const json_t *unused;
    json_object_foreach (trace->survey.files, path, unused) {
        SCOPE(scratch);
        if (name_matches(path, "*.@(yaml|yml|json|toml|gin|ini|cfg|conf|args|mk)") &&
            !json_object_get(trace->plan->fixed, path) && stat(path, &status) == 0 &&
            status.st_size <= LARGEST_CONFIG)
            script_add_pieces(script_load(&scratch, path), trace->tracked.texts);
    }
    survey_texts(&scope, trace->plan, trace->tracked.texts, &named);
    json_object_update(named.files, named.named);
    json_object_update(trace->survey.places, named.places);
    json_object_foreach (named.files, path, unused)
        if ((json_object_get(named.named, path) ||
             !path_is_within(path, trace->plan->project->root)) &&
            !json_object_get(trace->survey.files, path) &&
            !json_object_get(trace->plan->fixed, path) &&
            !path_is_within(path, trace->plan->project->output_dir) &&
            !project_lists(trace->plan->project, "not_code", basename(path)) &&
            stat(path, &status) == 0 && !inputs_is_after(&status.st_ctim, &trace->tracked.started))
            add_unseen_file(trace, &trace->tracked, path);
    ledger_settle(&trace->tracked);
}

/* FILE's directory must be free to gain other configs, and one that has changed holds outputs. */
static void add_unseen_listings(struct trace *trace)
{
    SCOPE(scope);
    const struct watch_plan *plan = trace->plan;
    const char *path, *settings = path_join(&scope, plan->project->root, ".env");
    const json_t *unused;
    struct stat status;
    ledger_add_settings(&trace->tracked, settings, path_version(settings));
    json_object_foreach (trace->survey.directories, path, unused)
        if (!(plan->config && path_is_within(plan->config, path)) &&
            reach_is_watched(plan, trace->survey.places, path) && stat(path, &status) == 0 &&
            !inputs_is_after(&status.st_ctim, &trace->tracked.started))
            ledger_add(&trace->tracked, EVENT_LIST, path, file_version(&status));
}

/* Each counts by itself, so that a miss can name it. */
static void add_environment(struct ledger *ledger)
{
    SCOPE(scope);
    json_t *names = variables_list_settings(&scope, ledger->plan->project), *unused;
    const char *name;
    json_object_foreach (names, name, unused)
        ledger_add_name(ledger, scope_format(&scope, "env:%s", name));
    ledger_add_name(ledger, "machine:variables");
}

void unseen_add_tracked(struct trace *trace)
{
    SCOPE(scope);
    const char *path;
    const json_t *unused;
    trace->has_tracked = true;
    peers_drop(trace->plan, trace->survey.files);
    json_object_foreach (trace->survey.trees, path, unused)
        if (!ledger_add_tree(&trace->tracked, path))
            json_object_set_new(
                trace->tracked.inputs,
                scope_format(&scope, "%s/**", project_name_of(&scope, trace->plan->project, path)),
                json_string(INPUT_CHANGED));
    json_object_foreach (trace->survey.files, path, unused)
        if (!json_object_get(trace->plan->fixed, path))
            add_unseen_file(trace, &trace->tracked, path);
    json_object_foreach (trace->plan->fixed, path, unused)
        ledger_add(&trace->tracked, EVENT_READ, path, path_version(path));
    add_unseen_listings(trace);
    add_environment(&trace->tracked);
    ledger_settle(&trace->tracked);
    add_named_by_tracked(trace);
}
