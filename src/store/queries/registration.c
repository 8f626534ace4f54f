#include "store/queries/registration.h"

#include "config/tree.h"
#include "identity/facets.h"
#include "identity/sketch.h"
#include "store/queries/rekey.h"
#include "store/queries/schedules.h"

enum {
    SUBJECTS,
    NODES,
    MODELS,
    PARENTS,
    FINGERPRINTS,
    REVISIONS,
    KEYS,
    KEY_REVISIONS
};

struct registration registration_new(struct scope *scope, struct scope *scratch,
                                     const struct settings *settings, const char *author)
{
    static const struct query query = {POOL_WRITE,
                                       "SELECT * FROM code.register($*)",
                                       {[SUBJECTS] = "a_",
                                        [NODES] = "n_",
                                        [MODELS] = "m_",
                                        [PARENTS] = "p_",
                                        [FINGERPRINTS] = "f_",
                                        [REVISIONS] = "r_",
                                        [KEYS] = "k_",
                                        [KEY_REVISIONS] = "s_"}};
    return (struct registration){
        job_new(scope, &query, NO_PARAMS), scratch, settings, author, false, false};
}

/* Lets SQL refuse the job if the equivalences have changed. */
static void add_key_revision(struct registration *registration)
{
    if (!registration->names_key_revision)
        job_add_row(
            registration->job, KEY_REVISIONS,
            PARAMS({"revisions", param_integer(registration->settings->equivalences.revision)}));
    registration->names_key_revision = true;
}

struct registration registration_for_data(struct registration *registration,
                                          const struct experiment *experiment)
{
    const struct node *model = experiment->nodes[STAGE_MODEL];
    struct registration data = *registration;
    if (model && json_object_size(model->parents) == 1) {
        data.job = job_common(registration->job);
        /* Or the data's stages would be stored, though their model is refused as stale. */
        add_key_revision(&data);
        add_key_revision(registration);
    }
    return data;
}

/* Lets SQL refuse the job if the stored profiles have changed. A built-in one cannot be stale. */
static void add_revision(struct registration *registration, const struct profile *profile)
{
    if (profile_is_built_in(profile) || registration->names_revision)
        return;
    registration->names_revision = true;
    job_add_row(registration->job, REVISIONS,
                PARAMS({"revisions", param_integer(registration->settings->revision)}));
}

static void add_row(struct registration *registration, const struct node *node, enum stage tier,
                    const struct node *parent, const struct node *stem)
{
    job_add_row(registration->job, NODES,
                PARAMS({"ids", param_id(&node->id)}, {"tiers", param_integer(tier)},
                       {"parents", param_id(parent ? &parent->id : NULL)},
                       {"stems", param_id(stem ? &stem->id : NULL)},
                       {"kinds", param_text(node->kind)}, {"rules", param_text(node->rules)},
                       {"authors", param_text(registration->author)},
                       {"takens", param_string(node->taken_text)},
                       {"preimages", param_bytes(node->preimage)}));
}

static void add_parents(struct registration *registration, const struct node *node,
                        const char *own_role, const struct place *place)
{
    const char *role;
    json_t *hex;
    json_object_foreach (node->parents, role, hex) {
        struct id parent;
        if (strcmp(role, own_role) == 0 || !id_parse(tree_bytes(hex), &parent))
            continue;
        const char *pointer =
            place_pointer(registration->scratch, PLACE_KEY(PLACE_KEY(place, "parents"), role));
        job_add_row(registration->job, PARENTS,
                    PARAMS({"children", param_id(&node->id)}, {"parents", param_id(&parent)},
                           {"pointers", param_text(pointer)}));
    }
}

void registration_add_model(struct job *job, size_t table, struct scope *scratch,
                            const struct catalog *catalog, const struct chain *chain,
                            const struct schedule schedules[UNIT_NONE])
{
    const struct node *model = chain->stages[STAGE_MODEL];
    const struct profile *rules = catalog_find(catalog, model->rules);
    const struct sketch sketch = sketch_of(chain);

    job_add_row(job, table,
                PARAMS({"ids", param_id(&model->id)},
                       {"corpora", param_id(&chain->stages[STAGE_CORPUS]->id)},
                       {"recipes", param_integer((int64_t)sketch.recipe)},
                       {"sketches",
                        param_bits((struct bytes){(const char *)sketch.bits, sizeof sketch.bits})},
                       {"rules", param_text(model->rules)},
                       {"rules_hashes", param_integer((int64_t)schedule_rules_hash(rules))},
                       {"schedules", param_bytes(schedules_pack(scratch, schedules))},
                       {"facets", param_tree(scratch, facets_of(scratch, rules, model->config))}));
}

void registration_add_stage(struct registration *registration, const struct experiment *experiment,
                            enum stage stage, const struct schedule schedules[UNIT_NONE],
                            const struct place *place)
{
    const struct node *parent = NULL;
    for (enum stage above = stage; !parent && above--;)
        parent = experiment->nodes[above];
    const struct node *stem = stage > STAGE_ENCODED ? experiment->nodes[STAGE_ENCODED] : NULL;

    add_revision(registration, experiment->profile);
    add_row(registration, experiment->nodes[stage], stage, parent, stem);
    if (stage == STAGE_MODEL) {
        const struct chain chain = chain_of(experiment);
        registration_add_model(registration->job, MODELS, registration->scratch,
                               registration->settings->catalog, &chain, schedules);
        add_parents(registration, experiment->nodes[stage], stage_name(STAGE_ENCODED), place);
    }
}

void registration_add_node(struct registration *registration, const struct node *node,
                           const struct profile *profile)
{
    add_revision(registration, profile);
    add_row(registration, node, STAGE_COUNT, NULL, NULL);
    add_parents(registration, node, "", NULL);
}

void registration_add_key(struct registration *registration, const struct id *node,
                          const struct reuse_key *key)
{
    add_key_revision(registration);
    if (!id_equal(&key->key, node))
        job_add_row(registration->job, KEYS, PARAMS(KEY_PARAMS(node, key)));
}

void registration_add_fingerprints(struct registration *registration, const struct id *node,
                                   const json_t *fingerprints)
{
    const char *scheme;
    json_t *value;
    json_object_foreach ((json_t *)fingerprints, scheme, value)
        job_add_row(registration->job, FINGERPRINTS,
                    PARAMS({"nodes", param_id(node)}, {"schemes", param_text(scheme)},
                           {"values", param_string(tree_bytes(value))},
                           {"authors", param_text(registration->author)}));
}
