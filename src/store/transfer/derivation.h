/* The rows that follow from a node's hashed bytes: to store them, or to check them. */
#pragma once

#include "identity/compare.h"
#include "store/queries/rekey.h"

/* The first tables of the job's query. */
enum {
    DERIVED_NODES,
    DERIVED_MODELS,
    DERIVED_PARENTS,
    DERIVED_TABLES
};
#define DERIVED_PREFIXES [DERIVED_NODES] = "n_", [DERIVED_MODELS] = "m_", [DERIVED_PARENTS] = "p_"

struct derivation {
    struct session *session;
    const struct catalog *catalog;
    const struct equivalences *equivalences;
    struct job *job;
    json_t *stages; /* the preimages of the runs and data stages that have been met, by ID */
    struct known_keys known; /* of most of the models that have been added */

    /* The stages above the latest model, opened, since the next one is likely to share them. */
    struct chain chain;
    struct scope *chain_scope;
};

struct derivation derivation_new(struct session *session, const struct catalog *catalog,
                                 const struct equivalences *equivalences, struct job *job);

/*
 * Adds a node's rows to the job, or refuses a misshapen node as ERROR_INPUT. A model gets no row in
 * DERIVED_MODELS unless the stages above it are sound, and stored or added before it.
 */
bool derivation_add(struct derivation *derivation, const struct node *node, struct error *err);

/* The budget of a run that is stored or has been added. Any other node has none. */
bool derivation_find_budget(struct derivation *derivation, const struct id *run,
                            struct budget *budget, struct error *err);
