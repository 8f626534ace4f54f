#include "api/core/peers.h"

#include "store/queries/rejudge.h"
#include "store/queries/rekey.h"

static void note_parents(struct call *call, const struct node *node)
{
    if (!call->parent_keys)
        call->parent_keys = scope_json(call->scope, json_object());
    call->lacks_parent_keys |= key_add_unknown_parents(node, call->parent_keys);
}

struct reuse_key peers_key_of_experiment(struct call *call, const struct experiment *experiment)
{
    const struct chain chain = chain_of(experiment);
    if (json_object_size(chain.stages[STAGE_MODEL]->parents) > 1)
        note_parents(call, chain.stages[STAGE_MODEL]);
    return key_of_model(call->scope, &call->settings->equivalences, &chain, call->parent_keys);
}

struct reuse_key peers_key_of_node(struct call *call, const struct node *node)
{
    note_parents(call, node);
    return key_of_node(call->scope, node, call->parent_keys);
}

static bool on_parent_keys(struct call *call, struct error *err)
{
    rekey_read_parents(call->rows, call->parent_keys);
    call->lacks_parent_keys = false;
    call->reply->size = 0;
    return call->request->route->handle(call, err);
}

bool peers_learn_parent_keys(struct call *call)
{
    return call_await(call, rekey_ask_parents(call->scope, call->parent_keys), on_parent_keys);
}

bool peers_prepare(struct call *call, struct fact_sheet *sheet, call_step *then, struct error *err)
{
    const struct settings *settings = call->settings;
    bool needs_judging = false;
    for (struct facts *facts = sheet->subjects; facts < sheet->subjects + sheet->count; facts++) {
        if (facts->has_head && facts->key_revision != settings->equivalences.revision)
            return call_is_stale(call, "equivalences", err);
        if (!facts->rules || facts->has_schedules)
            continue;
        const struct profile *profile = catalog_find(settings->catalog, facts->rules);
        if (!profile || (!profile_is_built_in(profile) && facts->revision != settings->revision))
            return call_is_stale(call, scope_format(call->scratch, "profile '%s'", facts->rules),
                                 err);
        needs_judging |= !facts_recall_schedules(profile, facts);
    }
    if (needs_judging)
        return call_await(call, rejudge_schedules(call->scope, settings->catalog, sheet), then);
    return then(call, err);
}
