#include "store/derivation.h"

#include "config/tree.h"
#include "identity/shape.h"
#include "store/registration.h"

#define LARGEST_KEPT (64 * KIB) /* of the stages that can be fetched again */

struct derivation derivation_new(struct session *session, const struct catalog *catalog,
                                 struct job *job)
{
    return (struct derivation){session, catalog, job, scope_json(job->scope, json_object())};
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
    struct rows rows;
    if (!session_query(derivation->session, scope, "SELECT preimage FROM node WHERE id = $1",
                       PARAMS(param_id(id)), &rows, err))
        return false;
    if (rows.count)
        *preimage = row_bytes(rows_at(rows, 0), "preimage");
    if (rows.count && preimage->size <= LARGEST_KEPT)
        remember(derivation, id, *preimage);
    return true;
}

/* Goes up from the model for as long as the stages are there and sound. */
static bool complete_chain(struct derivation *derivation, struct scope *scope, struct chain *chain,
                           struct error *err)
{
    const struct node *below = chain->stages[STAGE_MODEL];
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
        chain_add(chain, below = above);
    }
    return true;
}

static bool add_model(struct derivation *derivation, const struct node *model, struct error *err)
{
    SCOPE(scope);
    struct chain chain = {.stages[STAGE_MODEL] = model};
    if (!complete_chain(derivation, &scope, &chain, err))
        return false;
    if (!chain.stages[STAGE_CORPUS])
        return true;

    struct schedule schedules[UNIT_NONE];
    schedule_judge(&scope, catalog_find(derivation->catalog, model->rules), model->config,
                   schedules);
    registration_add_model(derivation->job, DERIVED_MODELS, &scope, derivation->catalog, &chain,
                           schedules);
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
                PARAMS(param_id(&node->id), param_id(is_on_chain ? &parent : NULL),
                       param_text(own_role), param_text(node->kind), param_text(node->rules)));

    const char *role;
    json_t *hex;
    json_object_foreach (node->parents, role, hex)
        if (!(own_role && strcmp(role, own_role) == 0) && id_parse(tree_bytes(hex), &parent))
            job_add_row(derivation->job, DERIVED_PARENTS,
                        PARAMS(param_id(&node->id), param_id(&parent)));

    for (enum stage stage = STAGE_CORPUS; stage < STAGE_MODEL; stage++)
        if (strcmp(node->kind, stage_name(stage)) == 0)
            remember(derivation, &node->id, node->preimage);
    return strcmp(node->kind, stage_name(STAGE_MODEL)) != 0 || add_model(derivation, node, err);
}
