/*
 * A reader of the history must never skip an entry. Entries commit in another order than their seq,
 * so a page is read only after every writer that might hold a lower seq has finished. Otherwise the
 * reader's cursor could move past an entry that has yet to appear.
 */
#include "store/queries/history.h"

#define SHOWN                                                                                      \
    "seq, created, author, action, node, (SELECT kind FROM node WHERE id = page.node), "           \
    "(SELECT names FROM code.names_of(node)), detail::json"

/* PostgreSQL plans this with the values known, so a filter that is NULL costs nothing. */
#define MATCHING                                                                                   \
    "SELECT * FROM code.history WHERE seq > $low AND seq <= $high"                                 \
    " AND ($node IS NULL OR node = ANY (code.history_members($node)))"                             \
    " AND ($name IS NULL OR action IN ('name.set', 'name.removed') AND detail ->> 'name' = $name)" \
    " AND ($who IS NULL OR author = $who) AND ($action IS NULL OR action = $action)"               \
    " AND ($type IS NULL OR type = $type)"                                                         \
    " AND ($since IS NULL OR created >= $since::timestamptz)"                                      \
    " AND ($until IS NULL OR created < $until::timestamptz)"

/* A node and a name have indexes. For any other filter, only the stretches with a match are read.
 */
static const char *page_sql(struct scope *scope, const struct history_reading *reading)
{
    const struct history_filter *it = &reading->filter;
    const bool is_filtered = it->author || it->action || it->type || it->since || it->until;
    const char *order = reading->newest_first ? "DESC" : "ASC";
    if (!is_filtered || reading->node || reading->name)
        return scope_format(scope,
                            "SELECT " SHOWN " FROM (" MATCHING " ORDER BY seq %s LIMIT $most) page "
                            "ORDER BY seq %s",
                            order, order);
    return scope_format(
        scope,
        "SELECT " SHOWN " FROM ("
        "    SELECT entry.* FROM ("
        "        SELECT * FROM code.stretches_with($who, $action, $type, $since::timestamptz,"
        "                                          $until::timestamptz)"
        "        WHERE last > $low AND first <= $high ORDER BY first %s OFFSET 0) stretch,"
        "    LATERAL (" MATCHING
        " AND seq BETWEEN first AND last ORDER BY seq %s LIMIT $most) entry"
        "    ORDER BY first %s, seq %s LIMIT $most) page ORDER BY seq %s",
        order, order, order, order, order);
}

static bool read_page(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct history_reading *reading = context;
    const struct history_filter *filter = &reading->filter;
    struct rows latest;
    if (!session_query(session, &scope, "SELECT code.latest()", NO_PARAMS, &latest, err))
        return false;
    reading->head = row_integer(rows_at(latest, 0), "latest");

    const int64_t cursor = reading->page.after;
    const bool goes_back = reading->newest_first && cursor > 0 && cursor <= reading->head;
    const int64_t low = reading->newest_first ? 0 : cursor;
    const int64_t high = goes_back ? cursor - 1 : reading->head;
    if (low >= high)
        return true;

    /* A writer that has yet to commit may hold a number below the head. */
    return session_script(session, "SELECT code.settled()", err) &&
           session_query(
               session, reading->job->scope, page_sql(&scope, reading),
               PARAMS({"low", param_integer(low)}, {"high", param_integer(high)},
                      {"node", param_id(reading->node)}, {"name", param_text(reading->name)},
                      {"who", param_text(filter->author)}, {"action", param_text(filter->action)},
                      {"type", param_text(filter->type)}, {"since", param_text(filter->since)},
                      {"until", param_text(filter->until)},
                      {"most", param_integer((int64_t)reading->page.limit + 1)}),
               &reading->job->rows, err);
}

struct job *history_read(struct scope *scope, struct history_reading *reading)
{
    return reading->job = job_task(scope, POOL_SLOW, read_page, reading);
}

struct job *history_by_day(struct scope *scope, const struct history_filter *filter,
                           int64_t utc_offset, struct page page)
{
    static const struct query query = {
        POOL_SLOW,
        .sql =
            "SELECT day, count, counted.type, " SHOWN " FROM code.activity_by_day("
            "    $who, $action, $until::timestamptz, $minutes * interval '1 minute', $after, $most"
            ") counted (day, count, type, last), "
            "LATERAL (SELECT * FROM code.history WHERE seq = last OFFSET 0) page "
            "ORDER BY day DESC, seq DESC"};
    return job_new(scope, &query,
                   PARAMS({"who", param_text(filter->author)},
                          {"action", param_text(filter->action)},
                          {"until", param_text(filter->until)},
                          {"minutes", param_integer(utc_offset)}, PAGE_PARAMS(page)));
}

struct job *history_watch(struct scope *scope, int64_t head, double deadline)
{
    static const struct id everything = {
        0}; /* For `state_versions`, this stands for the whole history. */
    return job_watch(scope, &everything, head, deadline);
}
