/* Finds the fields in which two experiments differ, and the first stage that has one. */
#pragma once

#include "identity/experiment.h"

/* A node and the stages above it, by stage. */
struct chain {
    const struct node *stages[STAGE_COUNT]; /* NULL where it has none */
    const struct node *tip;                 /* a checkpoint or a node of another kind, or NULL */
    bool is_request; /* a request stands for each of its stages; a stored node only for itself */
};

struct comparison {
    const char *stage; /* the first at which they differ, or NULL if none does */
    size_t count;      /* of all the fields that differ, listed or not */
    json_t *changes;   /* [{"stage", "pointer", "from", "to"}] */
    size_t unlisted;   /* how many more changes there are */
};

struct chain chain_of(const struct experiment *experiment);

/* Puts the node at its kind's stage, or else at the tip. */
void chain_add(struct chain *chain, const struct node *node);

/* Whether it has a model, and the stages that a model must have above it. */
bool chain_reaches_model(const struct chain *chain);

/* Compares the stages that both chains reach. */
struct comparison compare_chains(struct scope *scope, const struct chain *from,
                                 const struct chain *to);

/* How many changes there are, listed or not. */
size_t comparison_total(const struct comparison *comparison);

/* Where a side lacks a field that has a default there, adds that as `from_default` or `to_default`.
 */
void comparison_add_defaults(const struct comparison *comparison, const struct catalog *catalog,
                             const struct chain *from, const struct chain *to);

/* Writes {"same", "stage", "changes", "total", "truncated"}. */
void comparison_write(struct buffer *out, const struct comparison *comparison);
