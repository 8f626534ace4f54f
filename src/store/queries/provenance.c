#include "store/queries/provenance.h"

struct job *provenance_find_nodes(struct scope *scope, const struct id *claim)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.nodes_of_claim($*)"};
    return job_new(scope, &query, PARAMS({"which", param_id(claim)}));
}

/* Parts may be large, so this keeps out of the pool in which claims and results are written. */
struct job *provenance_record(struct scope *scope, const struct id *claim, const json_t *parts,
                              const char *author)
{
    static const struct query query = {
        POOL_SLOW, .sql = "SELECT * FROM code.record_provenance($which, $parts::json, $who)"};
    SCOPE(scratch);
    return job_new(scope, &query,
                   PARAMS({"which", param_id(claim)}, {"parts", param_tree(&scratch, parts)},
                          {"who", param_text(author)}));
}

struct job *provenance_get(struct scope *scope, const struct id *claim)
{
    static const struct query query = {
        POOL_SLOW, .sql = "SELECT code.show_provenance($*)::text AS provenance"};
    return job_new(scope, &query, PARAMS({"which", param_id(claim)}));
}
