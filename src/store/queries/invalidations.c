#include "store/queries/invalidations.h"

/* Named one by one, so that a column which a later release adds stays out of the replies. */
#define SHOWN "seq, id, node, reason, counts, author, created, undone"

struct job *invalidations_make(struct scope *scope, const struct id *node, const char *reason,
                               bool ends_claims, const char *author)
{
    static const struct query query = {
        POOL_BULK, .sql = "SELECT refusal, made, " SHOWN
                          " FROM (SELECT refusal, made, (shown).* FROM code.invalidate($*)) it"};
    const struct id id = id_random();
    return job_new(scope, &query,
                   PARAMS({"new_id", param_id(&id)}, {"root", param_id(node)},
                          {"why", param_text(reason)}, {"ends_claims", param_bool(ends_claims)},
                          {"who", param_text(author)}));
}

struct job *invalidations_undo(struct scope *scope, const struct id *id, const char *author)
{
    static const struct query query = {
        POOL_BULK, .sql = "SELECT refusal, " SHOWN
                          " FROM (SELECT refusal, (shown).* FROM code.undo_invalidation($*)) it"};
    return job_new(scope, &query, PARAMS({"which", param_id(id)}, {"who", param_text(author)}));
}

struct job *invalidations_list(struct scope *scope, struct page page)
{
    static const struct query query = {
        POOL_SLOW,
        .sql = "SELECT " SHOWN " FROM invalidation WHERE seq > $after ORDER BY seq LIMIT $most"};
    return job_new(scope, &query, PARAMS(PAGE_PARAMS(page)));
}

struct job *invalidations_preview(struct scope *scope, const struct id *node, const char *author,
                                  struct page page)
{
    static const struct query query = {POOL_BULK,
                                       .sql = "SELECT * FROM code.preview_invalidation($*)"};
    return job_new(
        scope, &query,
        PARAMS({"root", param_id(node)}, {"who", param_text(author)}, PAGE_PARAMS(page)));
}

struct job *invalidations_preview_undoing(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_BULK, .sql = "SELECT * FROM code.preview_undoing($*)"};
    return job_new(scope, &query, PARAMS({"which", param_id(id)}));
}
