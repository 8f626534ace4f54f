#include "store/queries/claims.h"

#include <math.h>

struct job *claims_take(struct scope *scope, const struct target *target, struct claim_terms terms,
                        const struct id *from, int64_t stamp, const char *author)
{
    static const struct query query = {
        POOL_WRITE,
        "SELECT request, refusal, (shown).* "
        "FROM take_claims($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        {10}};
    const struct id id = id_random();
    struct job *job = job_new(scope, &query,
                              PARAMS(param_id(&id), TARGET_PARAMS(target), param_text(terms.holder),
                                     param_number(terms.ttl), param_id(from), param_integer(stamp),
                                     param_text(author)));
    job->order = &target->node;
    return job;
}

static struct job *update(struct scope *scope, const struct id *id, double ttl, const char *outcome,
                          const char *detail, const char *author)
{
    static const struct query query = {
        POOL_WRITE,
        "SELECT request, refusal, (shown).* FROM update_claims($1, $2, $3, $4, $5, $6)",
        {5}};
    return job_new(scope, &query,
                   PARAMS(param_id(id), param_number(ttl), param_text(outcome), param_text(detail),
                          param_text(author)));
}

struct job *claims_extend(struct scope *scope, const struct id *id, double ttl)
{
    return update(scope, id, ttl, NULL, NULL, NULL);
}

struct job *claims_end(struct scope *scope, const struct id *id, const char *outcome,
                       const char *detail, const char *author)
{
    return update(scope, id, NAN, outcome, detail, author);
}

struct job *claims_get(struct scope *scope, const struct id *id)
{
    static const struct query query = {POOL_SLOW, "SELECT * FROM claim_shown WHERE id = $1", {0}};
    return job_new(scope, &query, PARAMS(param_id(id)));
}

struct job *claims_list(struct scope *scope, const struct id *subject, const struct id *node,
                        bool only_live, struct page page)
{
    static const struct query query = {
        POOL_SLOW,
        "SELECT * FROM claim_shown WHERE seq IN ("
        "    SELECT seq FROM claim WHERE ($1 IS NULL OR subject = $1)"
        "    AND ($2 IS NULL OR node = $2) AND (NOT $3 OR ended IS NULL AND expires > now())"
        "    AND seq > $4 ORDER BY seq LIMIT $5) ORDER BY seq",
        {0}};
    return job_new(
        scope, &query,
        PARAMS(param_id(subject), param_id(node), param_bool(only_live), PAGE_PARAMS(page)));
}
