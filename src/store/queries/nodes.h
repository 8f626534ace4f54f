/* Reading nodes. */
#pragma once

#include "identity/compare.h"
#include "store/engine/job.h"

/* The IDs that begin with some digits. */
struct id_range {
    struct id low;
    struct id high;
};

/*
 * Finds up to two things whose IDs are in the range, or else the one with that name. A row has
 * `id`, `kind`, `parent` and `run_preimage`. `kind` is "model", "run", "checkpoint", or "node" for
 * a node of any kind; or else "output", "claim", "invalidation" or "equivalence".
 */
struct job *nodes_find(struct scope *scope, const char *kind, const struct id_range *range,
                       const char *name);

/* One row or none, for node_row_write. */
struct job *nodes_show(struct scope *scope, const struct id *id);

/* One row or none, with `preimage`. */
struct job *nodes_read_preimage(struct scope *scope, const struct id *id);

/* The same for a task: the bytes, which the scope holds. `data` is NULL if there is no such
 * node. */
bool nodes_fetch_preimage(struct session *session, struct scope *scope, const struct id *id,
                          struct bytes *preimage, struct error *err);

/* Pages of nodes. One that is too large ends early, at a row with no `preimage`. */
struct lineage_filter {
    const char *kind; /* may be NULL */
    double depth;     /* may be infinite */
};

struct job *nodes_ancestors(struct scope *scope, const struct id *id, struct lineage_filter filter,
                            struct page page);
struct job *nodes_descendants(struct scope *scope, const struct id *id,
                              struct lineage_filter filter, struct page page);
struct job *nodes_equivalents(struct scope *scope, const struct id *id, struct page page);

/* A node and the stages above it. */
struct job *nodes_chain(struct scope *scope, const struct id *id);

/* Reads one chain from such rows, starting at `*next`, which it advances. */
bool nodes_read_chain(struct scope *scope, struct rows rows, size_t *next, struct chain *chain,
                      struct error *err);

/* Writes a node as an object, or as members of one that is already open. */
void node_row_write(struct buffer *out, struct row row);
void node_row_write_members(struct buffer *out, struct row row);
