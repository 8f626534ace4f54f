#include "store/queries/nodes.h"

struct job *nodes_find(struct scope *scope, const char *kind, const struct id_range *range,
                       const char *name)
{
    static const struct query query = {POOL_LOOKUP, "SELECT * FROM find($1, $2, $3, $4, $5)", {4}};
    return job_new(scope, &query,
                   PARAMS(param_text(kind), param_id(range ? &range->low : NULL),
                          param_id(range ? &range->high : NULL), param_text(name)));
}

/* A node may be large, so these keep out of the pool of the launchers' look-ups. */
struct job *nodes_show(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW, "SELECT * FROM show_node($1)", {0}};
    return job_new(scope, &query, PARAMS(param_id(id)));
}

struct job *nodes_read_preimage(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW, "SELECT preimage FROM node WHERE id = $1", {0}};
    return job_new(scope, &query, PARAMS(param_id(id)));
}

static struct job *walk(struct scope *scope, const struct query *query, const struct id *id,
                        struct lineage_filter filter, struct page page)
{
    return job_new(scope, query,
                   PARAMS(param_id(id), param_text(filter.kind), param_number(filter.depth),
                          PAGE_PARAMS(page)));
}

struct job *nodes_ancestors(struct scope *scope, const struct id *id, struct lineage_filter filter,
                            struct page page)
{
    static const struct query query = {
        POOL_SLOW, "SELECT * FROM ancestors($1, $2, $3, $4, $5)", {0}};
    return walk(scope, &query, id, filter, page);
}

struct job *nodes_descendants(struct scope *scope, const struct id *id,
                              struct lineage_filter filter, struct page page)
{
    static const struct query query = {
        POOL_SLOW, "SELECT * FROM descendants($1, $2, $3, $4, $5)", {0}};
    return walk(scope, &query, id, filter, page);
}

struct job *nodes_chain(struct scope *scope, const struct id *id)
{
    static const struct query query = {
        POOL_SLOW,
        "SELECT $1 AS tip, (SELECT preimage FROM node WHERE id = stage.id) FROM chain($1) stage",
        {0}};
    return job_new(scope, &query, PARAMS(param_id(id)));
}

struct job *nodes_nearest(struct scope *scope, const struct chain *chain)
{
    static const struct query query = {POOL_SLOW, "SELECT * FROM nearest($1, $2, $3)", {0}};
    const struct sketch sketch = sketch_of(chain);
    return job_new(
        scope, &query,
        PARAMS(param_id(&chain->stages[STAGE_CORPUS]->id), param_integer((int64_t)sketch.recipe),
               param_bits((struct bytes){(const char *)sketch.bits, sizeof sketch.bits})));
}

bool nodes_read_chain(struct scope *scope, struct rows rows, size_t *next, struct chain *chain,
                      struct error *err)
{
    const struct bytes tip = row_bytes(rows_at(rows, *next), "tip");
    *chain = (struct chain){0};
    for (; *next < rows.count && bytes_equal(row_bytes(rows_at(rows, *next), "tip"), tip);
         ++*next) {
        struct node *node = SCOPE_NEW(scope, struct node);
        if (!node_open(scope, row_bytes(rows_at(rows, *next), "preimage"), node, err))
            return false;
        chain_add(chain, node);
    }
    return true;
}

/* The members of the preimage go out as they are, in the very spelling that was hashed. */
void node_row_write_members(struct buffer *out, struct row row)
{
    row_write_members(out, row, "id", "id");
    write_raw_members(out, row_bytes(row, "preimage"));
    row_write_members(out, row, "author", NULL);
}

void node_row_write(struct buffer *out, struct row row)
{
    write_object(out, NULL);
    node_row_write_members(out, row);
    write_object_end(out);
}
