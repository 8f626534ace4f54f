#include "reuse/keys/key.h"

#include "config/canonical.h"
#include "config/tree.h"
#include "reuse/keys/fields.h"

/* Gives the node itself if its parents' keys are their IDs, and otherwise a copy with the keys. */
static const struct node *with_parent_keys(struct scope *scope, const struct node *node,
                                           const json_t *parents, struct buffer *trail)
{
    struct node *copy = NULL;
    const char *role;
    json_t *hex;
    json_object_foreach (node->parents, role, hex) {
        struct bytes known = tree_bytes(json_object_get(parents, json_string_value(hex)));
        if (!known.data)
            continue;
        const struct id *key = (const struct id *)bytes_take(&known, ID_SIZE).data;
        if (strcmp(id_hex(key).text, json_string_value(hex)) == 0)
            continue;
        if (!copy) {
            copy = SCOPE_NEW(scope, struct node);
            *copy = *node;
            copy->parents = scope_json(scope, json_copy(node->parents));
        }
        json_object_set_new(copy->parents, role, json_string(id_hex(key).text));
        for (size_t i = 0; i < trail_length(known); i++)
            if (trail_steps(known)[i].kind == STEP_CHANGE)
                buffer_append(trail, &trail_steps(known)[i], sizeof(struct step));
    }
    return copy ? copy : node;
}

/* The ID that the model would have, if it had been registered as it is in `chain`. */
static struct id seal_chain(struct scope *scope, const struct chain *chain)
{
    struct node above = *chain->stages[STAGE_CORPUS];
    for (enum stage stage = STAGE_PREPROCESSED; stage <= STAGE_MODEL; stage++) {
        if (!chain->stages[stage])
            continue;
        struct node node = *chain->stages[stage];
        node.parents = scope_json(scope, json_copy(node.parents));
        json_object_set_new(node.parents, above.kind, json_string(id_hex(&above.id).text));
        node_seal(scope, &node);
        above = node;
    }
    return above.id;
}

/* A peer's key is then the hash of a redacted config, and so this model's must be too. */
static bool is_redacted(const struct chain *chain)
{
    for (enum stage stage = STAGE_PREPROCESSED; stage <= STAGE_MODEL; stage++)
        if (chain->stages[stage] && chain->stages[stage]->is_redacted)
            return true;
    return false;
}

static void rewrite(const struct equivalences *all, const struct model_family *family,
                    const struct chain *chain, struct reuse_key *key, struct buffer *trail)
{
    SCOPE(scope);
    json_t *fields = fields_of(&scope, chain, family->wholes);
    key->code = fields_code(fields);
    for (const struct equivalence *it = all->items; it < all->items + all->count; it++)
        if (it->family == family && json_array_size(it->inputs) > 0)
            json_object_set(fields, equivalence_inputs_field(&scope, it), json_true());

    rewriting_apply(family->rewriting, fields, trail);

    for (const struct equivalence *it = all->items; it < all->items + all->count; it++) {
        if (it->family != family || json_array_size(it->inputs) == 0)
            continue;
        const struct step step = step_of(STEP_INPUTS, &it->id);
        const bool was_left = json_object_del(fields, equivalence_inputs_field(&scope, it)) == 0;
        if (!was_left)
            buffer_append(trail, &step, sizeof step);
    }
    /* No node has these bytes as its preimage, since they have no member `config`. */
    key->key = id_of(canonical_bytes(&scope, fields));
}

struct reuse_key key_of_model(struct scope *scope, const struct equivalences *all,
                              const struct chain *chain, const json_t *parents)
{
    SCOPE(scratch);
    struct buffer trail = {.scope = scope};
    struct reuse_key key = {.key = chain->stages[STAGE_MODEL]->id};
    struct chain prepared = equivalences_prepare(&scratch, all, chain, &trail);
    prepared.stages[STAGE_MODEL] =
        with_parent_keys(&scratch, prepared.stages[STAGE_MODEL], parents, &trail);

    const struct model_family *family = equivalences_family(all, &chain->stages[STAGE_CORPUS]->id);
    if (family)
        rewrite(all, family, &prepared, &key, &trail);
    else if (prepared.stages[STAGE_MODEL] != chain->stages[STAGE_MODEL] || is_redacted(chain))
        key.key = seal_chain(&scratch, &prepared);
    key.trail = trail.size ? trail_finish(&trail) : bytes_of("");
    return key;
}

struct reuse_key key_of_node(struct scope *scope, const struct node *node, const json_t *parents)
{
    SCOPE(scratch);
    struct buffer trail = {.scope = scope};
    struct node keyed = *with_parent_keys(&scratch, node, parents, &trail);
    if (keyed.parents != node->parents)
        node_seal(&scratch, &keyed);
    return (struct reuse_key){keyed.id, .trail = trail_finish(&trail)};
}

bool key_add_unknown_parents(const struct node *node, json_t *parents)
{
    const size_t known = json_object_size(parents);
    const bool is_model = strcmp(node->kind, stage_name(STAGE_MODEL)) == 0;
    const char *role;
    json_t *hex;
    json_object_foreach (node->parents, role, hex)
        if (!(is_model && strcmp(role, stage_name(STAGE_ENCODED)) == 0) &&
            !json_object_get(parents, json_string_value(hex)))
            json_object_set(parents, json_string_value(hex), json_null());
    return json_object_size(parents) > known;
}
