#include "store/search/search.h"

#include "base/clock.h"
#include "store/search/index.h"

static const double indexing_seconds = 10;
static const double search_seconds = 5;

static bool may_index(struct session *session, double deadline, struct error *err)
{
    if (clock_now() > deadline)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the search index is still catching up with what was stored; try again");
    return session->is_worth_waiting(session->context, err);
}

static bool find(struct session *session, struct scope *scope, const struct search *search,
                 struct row *found, struct error *err)
{
    static const char sql[] =
        "SELECT hits::text, total, unindexed, is_cut_off "
        "FROM code.find_nodes(jsonb_populate_record(NULL::code.search, $asked), $seconds)";
    struct rows rows;
    if (!session_query(session, scope, sql,
                       PARAMS({"asked", param_jsonb(scope, search->asked)},
                              {"seconds", param_number(search_seconds)}),
                       &rows, err))
        return false;
    *found = rows_at(rows, 0);
    return !row_bool(*found, "is_cut_off") ||
           error_set(err, ERROR_INPUT,
                     "the search was cut off after %g seconds; narrow it with 'kind', 'under', "
                     "'since' or a condition on a field",
                     search_seconds);
}

static bool read_page(struct session *session, struct search *search, const char *hits,
                      struct error *err)
{
    const struct params params = PARAMS({"hits", param_text(hits)});
    const char *kind = json_string_value(json_object_get(search->asked, "kind"));
    return session_query(session, search->scope,
                         "SELECT rank, state, model, may_be_withheld, (shown).* "
                         "FROM code.show_hits($hits::code.hit[])",
                         params, &search->nodes, err) &&
           ((kind && strcmp(kind, "checkpoint") != 0) ||
            session_query(session, search->scope,
                          "SELECT * FROM code.results_of_hits($hits::code.hit[])", params,
                          &search->checkpoints, err));
}

static bool run(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct search *search = context;
    const double deadline = clock_now() + indexing_seconds;
    struct horizon horizon;
    if (!index_find_horizon(session, &scope, search->settings, &horizon, err))
        return false;
    while (!horizon.is_in_blocks)
        if (!may_index(session, deadline, err) || !index_assign_blocks(session, &horizon, err))
            return false;
    json_object_set_new(search->asked, "horizon", json_integer(horizon.seq));
    json_object_set(search->asked, "defaults_hashes", (json_t *)horizon.defaults_hashes);

    for (;;) {
        struct row found;
        if (!find(session, &scope, search, &found, err))
            return false;
        const int64_t block = row_integer(found, "unindexed");
        search->total = row_integer(found, "total");
        if (!block)
            return read_page(session, search, row_text(found, "hits"), err);
        for (bool has_more = true; has_more;)
            if (!may_index(session, deadline, err) ||
                !index_block(session, &horizon, block, &has_more, err))
                return false;
    }
}

struct job *search_run(struct scope *scope, struct search *search)
{
    search->scope = scope;
    return job_task(scope, POOL_SEARCH, run, search);
}
