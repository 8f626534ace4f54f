#include "store/queries/invalidations.h"

struct job *invalidations_make(struct scope *scope, const struct id *node, const char *reason,
                               const char *author)
{
    static const struct query query = {
        POOL_BULK, "SELECT made, (shown).* FROM invalidate($1, $2, $3, $4)", {0}};
    const struct id id = id_random();
    return job_new(scope, &query,
                   PARAMS(param_id(&id), param_id(node), param_text(reason), param_text(author)));
}

struct job *invalidations_undo(struct scope *scope, const struct id *id, const char *author)
{
    static const struct query query = {POOL_BULK, "SELECT * FROM undo_invalidation($1, $2)", {0}};
    return job_new(scope, &query, PARAMS(param_id(id), param_text(author)));
}

struct job *invalidations_list(struct scope *scope, struct page page)
{
    static const struct query query = {
        POOL_SLOW, "SELECT * FROM invalidation WHERE seq > $1 ORDER BY seq LIMIT $2", {0}};
    return job_new(scope, &query, PARAMS(PAGE_PARAMS(page)));
}

struct job *invalidations_preview(struct scope *scope, const struct id *node, struct page page)
{
    static const struct query query = {
        POOL_BULK, "SELECT * FROM preview_invalidation($1, $2, $3)", {0}};
    return job_new(scope, &query, PARAMS(param_id(node), PAGE_PARAMS(page)));
}
