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
    json_t *passed_on =
        scope_json(scope, json_pack("{s:b, s:o}", "reports_inputs", terms.reports_inputs, "exact",
                                    fidelity_as_exact(terms.fidelity)));
    declaration_put(&terms.declaration, passed_on);
    json_object_set_new(passed_on, "key_revision", json_integer(terms.key_revision));
    if (terms.is_reuse)
        json_object_set_new(passed_on, "saved", json_real(isfinite(terms.saved) ? terms.saved : 0));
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

/* The open claims are few, so they are sorted. OFFSET keeps the planner from reading all in order.
 */
#define LIST(beyond, order)                                                                        \
    "WITH matching AS NOT MATERIALIZED ("                                                          \
    "    SELECT * FROM claim WHERE ($subject IS NULL OR subject = $subject)"                       \
    "    AND ($node IS NULL OR node = $node) AND ($after = 0 OR seq " beyond " $after)) "          \
    "SELECT * FROM code.claim_shown WHERE seq = ANY (ARRAY("                                       \
    "    (SELECT seq FROM matching WHERE $state IS NULL OR outcome = $state AND NOT $is_open"      \
    "     ORDER BY seq " order " LIMIT $most)"                                                     \
    "    UNION ALL"                                                                                \
    "    (SELECT seq FROM (SELECT * FROM matching WHERE $is_open AND ended IS NULL OFFSET 0) open" \
    "     WHERE (expires > (SELECT code.claim_time())) = ($state = 'running')"                     \
    "     ORDER BY seq " order " LIMIT $most))) ORDER BY seq " order

struct job *claims_list(struct scope *scope, const struct claim_filter *filter, struct page page)
{
    static const struct query oldest = {POOL_SLOW, .sql = LIST(">", "ASC")};
    static const struct query newest = {POOL_SLOW, .sql = LIST("<", "DESC")};
    const char *state = filter->state;
    const bool is_open = state && (strcmp(state, "running") == 0 || strcmp(state, "expired") == 0);
    return job_new(scope, filter->newest_first ? &newest : &oldest,
                   PARAMS({"subject", param_id(filter->subject)}, {"node", param_id(filter->node)},
                          {"state", param_text(state)}, {"is_open", param_bool(is_open)},
                          PAGE_PARAMS(page)));
}
