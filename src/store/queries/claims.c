#include "store/queries/claims.h"

#include <math.h>

struct job *claims_take(struct scope *scope, const struct target *target, struct claim_terms terms,
                        const struct id *from, int64_t state_version, const char *author)
{
    static const struct query query = {POOL_WRITE,
                                       "SELECT request, refusal, (shown).* "
                                       "FROM code.take_claims($*)",
                                       {""}};
    const struct id id = id_random();
    struct job *job = job_new(
        scope, &query,
        PARAMS({"ids", param_id(&id)}, TARGET_PARAMS(target), {"holders", param_text(terms.holder)},
               {"ttls", param_number(terms.ttl)}, {"origins", param_id(from)},
               {"state_versions", param_integer(state_version)}, {"authors", param_text(author)}));
    job->order = &target->node;
    return job;
}

static struct job *update(struct scope *scope, const struct id *id, double ttl, const char *outcome,
                          const char *detail, const char *author)
{
    static const struct query query = {
        POOL_WRITE, "SELECT request, refusal, (shown).* FROM code.update_claims($*)", {""}};
    return job_new(scope, &query,
                   PARAMS({"ids", param_id(id)}, {"ttls", param_number(ttl)},
                          {"outcomes", param_text(outcome)}, {"details", param_text(detail)},
                          {"authors", param_text(author)}));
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
    static const struct query query = {POOL_SLOW,
                                       .sql = "SELECT * FROM code.claim_shown WHERE id = $id"};
    return job_new(scope, &query, PARAMS({"id", param_id(id)}));
}

struct job *claims_list(struct scope *scope, const struct id *subject, const struct id *node,
                        bool only_live, struct page page)
{
    static const struct query query = {
        POOL_SLOW, .sql = "SELECT * FROM code.claim_shown WHERE seq IN ("
                          "    SELECT seq FROM claim WHERE ($subject IS NULL OR subject = $subject)"
                          "    AND ($node IS NULL OR node = $node)"
                          "    AND (NOT $only_live OR ended IS NULL AND expires > now())"
                          "    AND seq > $after ORDER BY seq LIMIT $most) ORDER BY seq"};
    return job_new(scope, &query,
                   PARAMS({"subject", param_id(subject)}, {"node", param_id(node)},
                          {"only_live", param_bool(only_live)}, PAGE_PARAMS(page)));
}
