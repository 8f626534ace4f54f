#include "store/queries/stats.h"

struct job *stats_read(struct scope *scope, const char *unit, int64_t periods)
{
    static const struct query query = {POOL_SLOW, "SELECT * FROM stats($1, $2)", {0}};
    return job_new(scope, &query, PARAMS(param_text(unit), param_integer(periods)));
}

struct job *stats_read_gauges(struct scope *scope)
{
    static const struct query query = {
        POOL_SLOW,
        "SELECT *, (SELECT coalesce(sum(size - width_bucket(indexed, seqs)), 0)::float8 "
        "FROM block WHERE indexed < last) AS unindexed FROM stats('month', 0)",
        {0}};
    return job_new(scope, &query, NO_PARAMS);
}
