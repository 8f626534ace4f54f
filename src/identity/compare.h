/* Where two experiments part. */
#pragma once

#include "identity/experiment.h"

/* A node and the stages above it, by stage. */
struct chain {
    const struct node *stages[STAGE_COUNT]; /* NULL where it has none */
    const struct node *tip;                 /* a checkpoint or a node of another kind, or NULL */
    bool is_request; /* and so stands for each of its stages, and not just for the last */
};

struct comparison {
    const char *stage; /* the first at which they part, or NULL if they do not */
    size_t count;      /* of the fields that differ, even past the most that are listed */
    json_t *changes;   /* [{"stage", "pointer", "from", "to"}] */
    bool is_cut_short; /* there are more changes than those */
};

struct chain chain_of(const struct experiment *experiment);

/* Puts the node in its place. */
void chain_add(struct chain *chain, const struct node *node);

/* Compares the stages that both chains reach. */
struct comparison compare_chains(struct scope *scope, const struct chain *from,
                                 const struct chain *to);

/* Writes {"same", "stage", "changes", "truncated"}. */
void comparison_write(struct buffer *out, const struct comparison *comparison);
