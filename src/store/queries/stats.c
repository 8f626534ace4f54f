#include "store/queries/stats.h"

struct job *stats_read(struct scope *scope, const char *unit, int64_t periods)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.stats($*)"};
    return job_new(scope, &query,
                   PARAMS({"unit", param_text(unit)}, {"periods", param_integer(periods)}));
}

struct job *stats_read_gauges(struct scope *scope)
{
    static const struct query query = {
        POOL_SLOW,
        .sql = "SELECT *, (SELECT coalesce(sum(size - width_bucket(indexed, seqs)), 0)::float8 "
               "FROM block WHERE indexed < last) AS unindexed FROM code.stats('month', 0)"};
    return job_new(scope, &query, NO_PARAMS);
}

/* `look` gives a `horizon`, and `step` counts some more of what lies below it. */
static bool catch_up(struct session *session, const char *look, const char *step, struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    if (!session_query(session, &scope, look, NO_PARAMS, &rows, err))
        return false;

    const int64_t horizon = row_integer(rows_at(rows, 0), "horizon");
    while (!row_bool(rows_at(rows, 0), "is_reached"))
        if (!session->is_worth_waiting(session->context, err) ||
            !session_query(session, &scope, step, PARAMS({"horizon", param_integer(horizon)}),
                           &rows, err))
            return false;
    return true;
}

bool stats_roll_up(struct session *session, struct error *err)
{
    return catch_up(session,
                    "SELECT * FROM code.horizon_after((SELECT through FROM tally_watermark))",
                    "SELECT code.tally_nodes($*) AS is_reached", err) &&
           session_script(session, "SELECT code.roll_up()", err) &&
           catch_up(
               session,
               "SELECT is_reached, CASE WHEN NOT is_reached THEN code.settled() ELSE 0 END AS "
               "horizon "
               "FROM (SELECT through >= code.latest() FROM activity_watermark) it (is_reached)",
               "SELECT code.tally_activity($*) AS is_reached", err);
}
