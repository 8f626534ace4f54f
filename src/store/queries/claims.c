#include "store/queries/claims.h"

struct job *claims_take(struct scope *scope, const struct target *target, struct claim_terms terms,
                        const struct id *from, int64_t state_version, const char *author)
{
    static const struct query query = {POOL_WRITE,
                                       "SELECT request, refusal, (shown).* "
                                       "FROM code.take_claims($*)",
                                       {""}};
    const struct id id = id_random();
    json_t *passed_on =
        scope_json(scope, json_pack("{s:b, s:o}", "reports_inputs", terms.reports_inputs, "exact",
                                    fidelity_as_exact(terms.fidelity)));
    declaration_put(&terms.declaration, passed_on);
    json_object_set_new(passed_on, "key_revision", json_integer(terms.key_revision));
    if (terms.inputs && json_object_size(terms.inputs->rests_on) > 0) {
        json_object_set(passed_on, "edited", (json_t *)terms.inputs->edited);
        json_object_set(passed_on, "rests_on", (json_t *)terms.inputs->rests_on);
    }
    struct job *job = job_new(
        scope, &query,
        PARAMS({"ids", param_id(&id)}, TARGET_PARAMS(target), {"holders", param_text(terms.holder)},
               {"ttls", param_number(terms.ttl)}, {"origins", param_id(from)},
               {"state_versions", param_integer(state_version)}, {"authors", param_text(author)},
               {"term_sets", param_tree(scope, passed_on)}));
    job->order = &target->node;
    return job;
}

struct job *claims_update(struct scope *scope, const struct id *id,
                          const struct claim_update *update, const char *author)
{
    static const struct query query = {
        POOL_WRITE, "SELECT request, refusal, (shown).* FROM code.update_claims($*)", {""}};
    return job_new(
        scope, &query,
        PARAMS({"ids", param_id(id)}, {"ttls", param_number(update->ttl)},
               {"endings", param_bool(update->is_ending)},
               {"outcomes", param_text(update->outcome)}, {"details", param_text(update->detail)},
               {"input_sets", param_tree(scope, update->inputs)},
               {"as_ofs", param_number(update->as_of)}, {"authors", param_text(author)}));
}

struct job *claims_add_past(struct scope *scope, const struct target *run, const json_t *attempt,
                            const char *author)
{
    static const struct query query = {
        POOL_SLOW, .sql = "SELECT refusal, made, (shown).* FROM code.add_past_attempt("
                          "$nodes, $subjects, $units, $amounts, $attempt::jsonb, $who)"};
    return job_new(scope, &query,
                   PARAMS(TARGET_PARAMS(run), {"attempt", param_tree(scope, attempt)},
                          {"who", param_text(author)}));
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
        POOL_SLOW, .sql =
                       "SELECT * FROM code.claim_shown WHERE seq IN ("
                       "    SELECT seq FROM claim WHERE ($subject IS NULL OR subject = $subject)"
                       "    AND ($node IS NULL OR node = $node)"
                       "    AND (NOT $only_live OR ended IS NULL AND expires > code.claim_time())"
                       "    AND seq > $after ORDER BY seq LIMIT $most) ORDER BY seq"};
    return job_new(scope, &query,
                   PARAMS({"subject", param_id(subject)}, {"node", param_id(node)},
                          {"only_live", param_bool(only_live)}, PAGE_PARAMS(page)));
}
