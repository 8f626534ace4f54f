/*
 * A node's reuse key, which it shares with just the nodes that may stand in for it.
 *
 * Verdicts and claims go by the key. It depends only on the node, its parents' keys and the
 * equivalences in force, so every server works out the same one. If two did not, two equivalent
 * launches could both be told to train. A node that no equivalence concerns has its ID as its key.
 *
 * Data stages have no keys of their own. That a difference between two of them is harmless to one
 * program does not make their outputs the same for another.
 */
#pragma once

#include "reuse/keys/equivalence.h"

struct reuse_key {
    struct id key;
    struct id code; /* of a model whose corpus has equivalences; otherwise zeros */
    struct bytes trail;
};

/*
 * In both, `parents` has a string for each extra parent, under its ID in hex: the bytes of its key,
 * and then its trail. A parent that is not there has its ID as its key.
 */
struct reuse_key key_of_model(struct scope *scope, const struct equivalences *all,
                              const struct chain *chain, const json_t *parents);
struct reuse_key key_of_node(struct scope *scope, const struct node *node, const json_t *parents);

/* Adds the node's extra parents that `parents` lacks to it, as null. True if there were any. */
bool key_add_unknown_parents(const struct node *node, json_t *parents);
