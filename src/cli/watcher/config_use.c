#include "cli/watcher/config_use.h"

#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "cli/project/wording.h"
#include "config/members.h"

void config_use_open(struct scope *scope, const struct watch_plan *plan, struct config_use *use)
{
    *use =
        (struct config_use){.scope = scope,
                            .corpus = plan->corpus,
                            .path = plan->config ? path_resolve(scope, "/", plan->config) : NULL};
}

void config_use_note_read(struct config_use *use, const char *path)
{
    use->reads += use->path && strcmp(use->path, path) == 0;
    use->has_read_corpus |= use->corpus && strcmp(use->corpus, path) == 0;
}

/* The paths into FILE that the Python code does more with than to look up keys, or NULL for all. */
static json_t *ask_handed_on(struct scope *scope, const struct watch_plan *plan)
{
    json_t *paths = scope_json(scope, json_array()), *fields = scope_json(scope, json_array());
    json_t *reply, *unused;
    const char *name;
    struct error ignored;
    json_object_foreach (plan->code, name, unused)
        if (source_is_python(name))
            json_array_append_new(paths, json_string(name));
    json_object_foreach (plan->project->config, name, unused)
        json_array_append_new(fields, json_string(name));
    json_t *question =
        scope_json(scope, json_pack("{s:O, s:O}", "lookups", paths, "fields", fields));
    return json_array_size(paths) && source_ask(scope, plan->project, question, &reply, &ignored)
               ? member_get(reply, "handed_on")
               : NULL;
}

void config_use_add_inputs(struct config_use *use, const struct ledger *ledger, bool is_seen,
                           json_t *inputs)
{
    const struct project *project = ledger->plan->project;
    if (use->has_read_corpus || !is_seen)
        wording_add_corpus_orders(project, inputs);
    if (!project->config || (is_seen && use->reads == 0))
        return;
    wording_add_ones(project, inputs);
    wording_add_aliases(project, inputs);
    if (name_matches(project->config_name, "*.y?(a)ml") ||
        strstr(ledger->plan->spelling.data, "yaml"))
        wording_add_types(project, ledger->plan->dropped_keys, inputs);
    wording_add_keys(ledger->plan->budget_keys, inputs);

    /* Only then is the parse that the code shows the one use that the job has made of FILE. */
    const bool can_follow = is_seen && use->reads == 1 && !ledger->has_found_code;
    if (can_follow && !use->handed_on)
        use->handed_on = ask_handed_on(use->scope, ledger->plan);
    if (!can_follow || !use->handed_on) {
        wording_add_orders(project, NULL, inputs);
        return;
    }
    for (size_t i = 0; i < json_array_size(use->handed_on); i++)
        wording_add_orders(project, json_array_get(use->handed_on, i), inputs);
}
