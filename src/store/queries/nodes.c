#include "store/queries/nodes.h"

struct job *nodes_find(struct scope *scope, const char *kind, const struct id_range *range,
                       const char *name)
{
    static const struct query query = {POOL_FIND, "SELECT * FROM code.find($*)", {""}};
    return job_new(
        scope, &query,
        PARAMS({"kinds", param_text(kind)}, {"lows", param_id(range ? &range->low : NULL)},
               {"highs", param_id(range ? &range->high : NULL)}, {"names", param_text(name)}));
}

/* A node may be large, so these keep out of the pool that launchers' look-ups use. */
struct job *nodes_show(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.show_node($*)"};
    return job_new(scope, &query, PARAMS({"which", param_id(id)}));
}

static const char preimage_sql[] = "SELECT preimage FROM node WHERE id = $id";

struct job *nodes_read_preimage(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW, .sql = preimage_sql};
    return job_new(scope, &query, PARAMS({"id", param_id(id)}));
}

bool nodes_fetch_preimage(struct session *session, struct scope *scope, const struct id *id,
                          struct bytes *preimage, struct error *err)
{
    struct rows rows;
    if (!session_query(session, scope, preimage_sql, PARAMS({"id", param_id(id)}), &rows, err))
        return false;
    *preimage = rows.count ? row_bytes(rows_at(rows, 0), "preimage") : (struct bytes){0};
    return true;
}

static struct job *walk(struct scope *scope, const struct query *query, const struct id *id,
                        struct lineage_filter filter, struct page page)
{
    return job_new(scope, query,
                   PARAMS({"start", param_id(id)}, {"wanted", param_text(filter.kind)},
                          {"max_depth", param_number(filter.depth)}, PAGE_PARAMS(page)));
}

struct job *nodes_ancestors(struct scope *scope, const struct id *id, struct lineage_filter filter,
                            struct page page)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.ancestors($*)"};
    return walk(scope, &query, id, filter, page);
}

struct job *nodes_descendants(struct scope *scope, const struct id *id,
                              struct lineage_filter filter, struct page page)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.descendants($*)"};
    return walk(scope, &query, id, filter, page);
}

struct job *nodes_equivalents(struct scope *scope, const struct id *id, struct page page)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.list_equivalents($*)"};
    return job_new(scope, &query, PARAMS({"which", param_id(id)}, PAGE_PARAMS(page)));
}

struct job *nodes_chain(struct scope *scope, const struct id *id)
{
    static const struct query query = {
        POOL_SLOW, .sql = "SELECT $id AS tip, (SELECT preimage FROM node WHERE id = stage.id) "
                          "FROM code.chain($id) stage"};
    return job_new(scope, &query, PARAMS({"id", param_id(id)}));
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
