/* Gathers what the parts of a trace have noted into the inputs of a record. */
#include "cli/watcher/trace.h"

#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "cli/project/parents.h"
#include "cli/project/paths.h"
#include "cli/watcher/installed.h"
#include "cli/watcher/outside.h"
#include "cli/watcher/unseen.h"
#include "cli/watcher/untracked.h"

enum {
    MOST_INPUTS = 10000 /* that the service takes on one record */
};

/*
 * A directory in which the job used nothing was not on its way, so the job wanted to know whether
 * it exists. That does not hold for one that is merely searched for programs or modules.
 */
static void add_passed(struct trace *trace, json_t *inputs)
{
    const char *path;
    const json_t *unused;
    json_object_foreach (trace->passed, path, unused)
        if (!json_object_get(trace->directories, path) && !json_object_get(trace->own, path) &&
            !json_object_get(trace->touched, path) && !json_object_get(trace->search_path, path) &&
            !json_object_get(trace->import_path, path) && !project_is_shared_place(path) &&
            !path_is_environment(path) && !path_is_installation(path) &&
            !json_object_get(inputs, path))
            json_object_set_new(inputs, path, json_string(INPUT_DIRECTORY));
}

/* An import that may fail, of a name that is computed, depends on which modules there are. */
static void add_searched(struct trace *trace)
{
    const char *path;
    const json_t *version;
    ledger_add_rivals(&trace->seen, trace->searched);
    if (!trace->seen.tries_imports)
        return;
    json_object_foreach (trace->searched, path, version)
        ledger_add(&trace->seen, EVENT_LIST, path, (uint64_t)json_integer_value(version));
}

static const char *why_unseen(struct scope *scope, const struct trace *trace)
{
    const char *silent = trace_find_silent_program(trace);
    if (trace->unseen || silent)
        return scope_format(scope, "what %s reads cannot be seen",
                            trace->unseen ? trace->unseen : print_safe(scope, bytes_of(silent)));
    if (json_object_size(trace->proofs) && !trace->has_opened_code)
        return "the command was not seen to open its code";
    return NULL;
}

json_t *trace_report(struct trace *trace)
{
    SCOPE(scope);
    const char *why = why_unseen(&scope, trace);
    struct labels *labels = &trace->labels;
    json_t *inputs = json_deep_copy(trace->plan->inputs);
    add_searched(trace);
    if (trace->has_read_startup)
        ledger_add_startup(&trace->seen);
    if (why && !trace->has_tracked)
        unseen_add_tracked(trace);
    labels_follow(labels, &trace->seen, why ? &trace->tracked : NULL);
    trace->seen.reads_source |= labels_uses(labels, "docstrings");
    ledger_add_wording(&trace->seen);
    labels_add_repositories(labels, &trace->seen);
    installed_add_editables(&trace->seen);
    scratch_add_inputs(trace->scratch, trace->leftovers.read, &trace->seen);
    ledger_add_spares(&trace->seen);
    ledger_close_listings(&trace->seen);
    ledger_close_listings(&trace->tracked);
    ledger_add_statuses(&trace->seen, labels_uses(labels, "time"), labels_uses(labels, "mode"),
                        labels->used && labels_uses(labels, "position"));
    if (why)
        json_object_update(inputs, trace->tracked.inputs);

    const char *name;
    const json_t *digest;
    json_object_foreach (trace->seen.inputs, name, digest) {
        const json_t *other = json_object_get(inputs, name);
        const bool differs = other && !json_equal(other, digest);
        json_object_set_new(inputs, name,
                            json_string(differs ? INPUT_CHANGED : json_string_value(digest)));
    }
    leftovers_add_inputs(&trace->leftovers, trace->plan->project, inputs);
    if (labels->used && labels_uses(labels, "claim"))
        leftovers_add_claims(&trace->leftovers, trace->plan->project, inputs);
    add_passed(trace, inputs);
    outside_add_origins(trace->plan, inputs);
    leftovers_add_sizes(&trace->leftovers, trace->plan->project, labels_uses(labels, "size"),
                        labels_uses(labels, "position"), inputs);
    labels_add_inputs(labels, inputs);
    connections_add_inputs(&trace->connections, trace->plan, labels_uses(labels, "reply"), inputs);
    config_use_add_inputs(&trace->config_use, why ? &trace->tracked : &trace->seen, !why, inputs);
    if (why) {
        untracked_add_inputs(trace, inputs);
        parents_add_whole(trace->plan->project, inputs);
    }
    /* The job must still be able to record, though what it records will serve nobody. */
    if (json_object_size(inputs) > MOST_INPUTS) {
        json_decref(inputs);
        return json_pack("{s:{s:s}, s:s}", "inputs", "./", INPUT_CHANGED, "unseen",
                         "the command has too many inputs to record, so its results will not be "
                         "reused; move its data into a directory of its own");
    }
    return json_pack(
        "{s:o, s:O, s:O?, s:O?, s:s?}", "inputs", inputs, "trackers", trace->trackers, "failed",
        json_array_get(trace->steps.failed, 0), "running", steps_find_running(&trace->steps),
        "unseen",
        why ? scope_format(
                  &scope, "%s, so all the project's files and the environment count as inputs", why)
            : NULL);
}
