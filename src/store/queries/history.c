/*
 * A reader of the history must never skip an entry. Entries commit in another order than their seq,
 * so a page is read only after every writer that might hold a lower seq has finished. Otherwise the
 * reader's cursor could move past an entry that has yet to appear.
 */
#include "store/queries/history.h"

/* PostgreSQL plans this with the values known, so a filter that is NULL costs nothing. */
static const char *page_sql(struct scope *scope, bool newest_first)
{
    const char *order = newest_first ? "DESC" : "ASC";
    return scope_format(
        scope,
        "SELECT seq, created, author, action, node, (SELECT kind FROM node WHERE id = page.node),"
        "       (SELECT names FROM code.names_of(node)), detail::json "
        "FROM (SELECT * FROM code.history WHERE seq > $low AND seq <= $high"
        "      AND ($node IS NULL OR node = ANY (code.history_members($node)))"
        "      AND ($name IS NULL OR action IN ('name.set', 'name.removed')"
        "                         AND detail ->> 'name' = $name)"
        "      ORDER BY seq %s LIMIT $most) page ORDER BY seq %s",
        order, order);
}

static bool read_page(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct history_reading *reading = context;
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
           session_query(session, reading->job->scope, page_sql(&scope, reading->newest_first),
                         PARAMS({"low", param_integer(low)}, {"high", param_integer(high)},
                                {"node", param_id(reading->node)},
                                {"name", param_text(reading->name)},
                                {"most", param_integer((int64_t)reading->page.limit + 1)}),
                         &reading->job->rows, err);
}

struct job *history_read(struct scope *scope, struct history_reading *reading)
{
    return reading->job = job_task(scope, POOL_SLOW, read_page, reading);
}

struct job *history_watch(struct scope *scope, int64_t head, double deadline)
{
    static const struct id everything = {
        0}; /* For `state_versions`, this stands for the whole history. */
    return job_watch(scope, &everything, head, deadline);
}
