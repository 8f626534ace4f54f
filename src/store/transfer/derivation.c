#include "store/transfer/derivation.h"

#include "config/tree.h"
#include "identity/shape.h"
#include "store/queries/nodes.h"
#include "store/queries/registration.h"

#define LARGEST_KEPT (64 * KIB) /* of the stages that can be fetched again */

static void close_scope(void *scope)
{
    scope_close(scope);
}

struct derivation derivation_new(struct session *session, const struct catalog *catalog,
                                 const struct equivalences *equivalences, struct job *job)
{
    struct scope *inner = scope_adopt(job->scope, SCOPE_NEW(job->scope, struct scope), close_scope);
    return (struct derivation){
        session,
        catalog,
        equivalences,
        job,
        scope_json(job->scope, json_object()),
        .known = {{.scope = job->scope}, scope_json(job->scope, json_object())},
        .chain_scope = inner};
}

static void remember(struct derivation *derivation, const struct id *id, struct bytes preimage)
{
    json_object_set_new_nocheck(derivation->stages, id_hex(id).text,
                                json_stringn_nocheck(preimage.data, preimage.size));
}

/* Leaves `data` NULL if there is no such node. */
static bool find_preimage(struct derivation *derivation, struct scope *scope, const struct id *id,
                          struct bytes *preimage, struct error *err)
{
    *preimage = tree_bytes(json_object_get(derivation->stages, id_hex(id).text));
    if (preimage->data)
        return true;
    if (!nodes_fetch_preimage(derivation->session, scope, id, preimage, err))
        return false;
    if (preimage->data && preimage->size <= LARGEST_KEPT)
        remember(derivation, id, *preimage);
    return true;
}

/* Goes up from the model for as long as the stages are there and sound. */
static bool open_chain(struct derivation *derivation, const struct node *model, struct error *err)
{
    struct scope *scope = derivation->chain_scope;
    scope_close(scope);
    derivation->chain = (struct chain){0};

    const struct node *below = model;
    const char *role = stage_name(STAGE_ENCODED);
    for (struct id id; role && node_parent(below, role, &id);) {
        struct node *above = SCOPE_NEW(scope, struct node);
        struct bytes preimage;
        struct error ignored;
        if (!find_preimage(derivation, scope, &id, &preimage, err))
            return false;
        if (!preimage.data || !node_open(scope, preimage, above, &ignored) ||
            !id_equal(&above->id, &id) || strcmp(above->kind, role) != 0 ||
            !shape_check(derivation->catalog, above, &role, &ignored))
            break;
        chain_add(&derivation->chain, below = above);
    }
    return true;
}

static bool add_model(struct derivation *derivation, const struct node *model,
                      const struct id *encoded, struct error *err)
{
    SCOPE(scope);
    const struct node *const *open = derivation->chain.stages;
    const bool is_open = open[STAGE_CORPUS] && id_equal(&open[STAGE_ENCODED]->id, encoded);
    if (!is_open && !open_chain(derivation, model, err))
        return false;
    if (!open[STAGE_CORPUS])
        return true;

    struct chain chain = derivation->chain;
    chain_add(&chain, model);
    struct schedule schedules[UNIT_NONE];
    schedule_judge(&scope, catalog_find(derivation->catalog, model->rules), model->config,
                   schedules);
    registration_add_model(derivation->job, DERIVED_MODELS, &scope, derivation->catalog, &chain,
                           schedules);
    rekey_note(&derivation->known, derivation->equivalences, &chain);
    return true;
}

bool derivation_add(struct derivation *derivation, const struct node *node, struct error *err)
{
    const char *own_role;
    if (!shape_check(derivation->catalog, node, &own_role, err))
        return false;

    struct id parent;
    const bool is_on_chain = own_role && node_parent(node, own_role, &parent);
    job_add_row(derivation->job, DERIVED_NODES,
                PARAMS({"ids", param_id(&node->id)},
                       {"parents", param_id(is_on_chain ? &parent : NULL)},
                       {"roles", param_text(own_role)}, {"kinds", param_text(node->kind)},
                       {"rules", param_text(node->rules)}));

    const char *role;
    json_t *hex;
    struct id other;
    json_object_foreach (node->parents, role, hex)
        if (!(own_role && strcmp(role, own_role) == 0) && id_parse(tree_bytes(hex), &other))
            job_add_row(derivation->job, DERIVED_PARENTS,
                        PARAMS({"children", param_id(&node->id)}, {"parents", param_id(&other)}));

    for (enum stage stage = STAGE_CORPUS; stage < STAGE_COUNT; stage++)
        if (stage != STAGE_MODEL && strcmp(node->kind, stage_name(stage)) == 0)
            remember(derivation, &node->id, node->preimage);
    return strcmp(node->kind, stage_name(STAGE_MODEL)) != 0 ||
           add_model(derivation, node, &parent, err);
}

bool derivation_find_budget(struct derivation *derivation, const struct id *run,
                            struct budget *budget, struct error *err)
{
    SCOPE(scope);
    struct bytes preimage;
    struct node node = {0};
    if (!find_preimage(derivation, &scope, run, &preimage, err) ||
        (preimage.data && !node_open(&scope, preimage, &node, err)))
        return false;
    *budget = budget_of_config(node.config);
    return true;
}
