/* Working out the stored nodes' reuse keys again, once the equivalences have changed. */
#pragma once

#include "reuse/keys/key.h"
#include "store/engine/job.h"

/* A row of the table reuse_key. */
#define KEY_PARAMS(node, it)                                                                       \
    {"nodes", param_id(node)}, {"keys", param_id(&(it)->key)}, {"codes", param_id(&(it)->code)},   \
    {                                                                                              \
        "trails", param_bytes((it)->trail)                                                         \
    }

/* Keys that were worked out while their models were open, which saves reading those again. */
struct known_keys {
    struct buffer models; /* IDs, end to end */
    json_t *keys;         /* under the bytes of each ID: its key, code and trail, end to end */
};

/* Adds the model's key, unless that depends on more than the chain's preimages and `all`. */
void rekey_note(struct known_keys *known, const struct equivalences *all,
                const struct chain *chain);

struct rekeying {
    struct session *session;
    struct scope *scope;
    const struct id *corpus; /* whose models may get other keys; NULL for those of any */

    json_t *wrong; /* if set, nothing is stored, and this array gets the IDs whose keys are wrong */

    int64_t through; /* the seq up to which the nodes have been gone through */
    struct equivalences all;
    struct known_keys known; /* made under `all`, from the preimages that are stored; or empty */
    size_t unmoved; /* models that a migration concerns, and that the new profile cannot take */
};

/*
 * Begins a transaction, in which no other can change the profiles or the equivalences, and raises
 * the keys' revision. The caller then changes the table `equivalence`.
 */
bool rekey_begin(struct rekeying *rekeying, int64_t *settled, struct error *err);

/* Reads the equivalences, as the transaction has them. */
bool rekey_load(struct rekeying *rekeying, struct error *err);

/* Stores the keys of the nodes after `through`, up to that seq. */
bool rekey_through(struct rekeying *rekeying, int64_t seq, struct error *err);

/* Takes in what writers have done meanwhile, and locks them out. The caller then commits. */
bool rekey_catch_up(struct rekeying *rekeying, struct error *err);

/* In the transaction of an import, whose lines came after `through`: brings the keys up to date. */
bool rekey_imported(struct rekeying *rekeying, const char *author, struct error *err);

/* Rekeys everything, if the stored keys were made under other built-in equivalences. */
bool rekey_for_built_ins(const struct database *database, struct error *err);

/* Rows of `parent` and `known`, for those keys of `parents` that have reuse keys. */
struct job *rekey_ask_parents(struct scope *scope, const json_t *parents);
void rekey_read_parents(struct rows rows, json_t *parents);
