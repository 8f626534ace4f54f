#include "store/search/search.h"

#include "base/clock.h"
#include "config/members.h"
#include "store/search/index.h"

#define ROOM_FOR_CONFIGS (64 * MIB)

static const double indexing_seconds = 10;
static const double search_seconds = 5;

static bool may_index(struct session *session, double deadline, struct error *err)
{
    if (clock_now() > deadline)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the search index is still catching up with what was stored; try again");
    return session->is_worth_waiting(session->context, err);
}

static bool cut_off(struct error *err)
{
    return error_set(err, ERROR_INPUT,
                     "the search was cut off after %g seconds; narrow it with 'kind', 'under', "
                     "'since' or a condition on a field",
                     search_seconds);
}

/* Puts every node into a block, and tells the search how far those reach. */
static bool reach_horizon(struct session *session, struct scope *scope,
                          const struct settings *settings, double deadline, json_t *asked,
                          struct horizon *horizon, struct error *err)
{
    if (!index_find_horizon(session, scope, settings, horizon, err))
        return false;
    while (!horizon->is_in_blocks)
        if (!may_index(session, deadline, err) || !index_assign_blocks(session, horizon, err))
            return false;
    json_object_set_new(asked, "horizon", json_integer(horizon->seq));
    json_object_set(asked, "defaults_hashes", (json_t *)horizon->defaults_hashes);
    return true;
}

static bool complete_block(struct session *session, const struct horizon *horizon, int64_t block,
                           double deadline, struct error *err)
{
    for (bool has_more = true; has_more;)
        if (!may_index(session, deadline, err) ||
            !index_block(session, horizon, block, &has_more, err))
            return false;
    return true;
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
    return !row_bool(*found, "is_cut_off") || cut_off(err);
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
           ((kind && (strcmp(kind, "model") == 0 || strcmp(kind, "run") == 0)) ||
            session_query(session, search->scope,
                          "SELECT * FROM code.results_of_hits($hits::code.hit[])", params,
                          &search->records, err));
}

static bool run(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct search *search = context;
    const double deadline = clock_now() + indexing_seconds;
    struct horizon horizon;
    if (!reach_horizon(session, &scope, search->settings, deadline, search->asked, &horizon, err))
        return false;

    for (;;) {
        struct row found;
        if (!find(session, &scope, search, &found, err))
            return false;
        const int64_t block = row_integer(found, "unindexed");
        search->total = row_integer(found, "total");
        if (!block)
            return read_page(session, search, row_text(found, "hits"), err);
        if (!complete_block(session, &horizon, block, deadline, err))
            return false;
    }
}

struct job *search_run(struct scope *scope, struct search *search)
{
    search->scope = scope;
    return job_task(scope, POOL_SEARCH, run, search);
}

static bool read_rows(struct session *session, struct results_search *search, const char *page,
                      struct error *err)
{
    static const char rows[] =
        "SELECT * FROM code.show_rows($page::code.placed_row[], $best, $direction::integer, $room)";
    const json_t *direction = json_object_get(search->asked, "best_direction");
    return session_query(session, search->scope, rows,
                         PARAMS({"page", param_text(page)},
                                {"best", param_text(member_text(search->asked, "best"))},
                                {"direction", param_integer(json_integer_value(direction))},
                                {"room", param_integer(ROOM_FOR_CONFIGS)}),
                         &search->rows, err) &&
           session_query(session, search->scope,
                         "SELECT * FROM code.stages_of_rows($page::code.placed_row[])",
                         PARAMS({"page", param_text(page)}), &search->stages, err);
}

/* Reads in one snapshot, since a summary's key may be another's once it has been made again. */
static bool find_results(struct session *session, struct results_search *search, int64_t *unlisted,
                         struct error *err)
{
    static const char sql[] =
        "SELECT page::text, total, fields::text, scores::text, unlisted, is_cut_off "
        "FROM code.find_results(jsonb_populate_record(NULL::code.results_query, $asked), "
        "$compares)";
    SCOPE(scope);
    struct rows rows;
    if (!session_script(session,
                        scope_format(&scope,
                                     "BEGIN ISOLATION LEVEL REPEATABLE READ; "
                                     "SET LOCAL statement_timeout = '%gs'",
                                     search_seconds),
                        err) ||
        !session_query(session, search->scope, sql,
                       PARAMS({"asked", param_jsonb(&scope, search->asked)},
                              {"compares", param_bool(search->compares)}),
                       &rows, err))
        return false;

    const struct row found = rows_at(rows, 0);
    const char *page = row_text(found, "page");
    *unlisted = row_integer(found, "unlisted");
    search->total = row_integer(found, "total");
    search->fields = row_bytes(found, "fields");
    search->scores = row_bytes(found, "scores");
    return (!row_bool(found, "is_cut_off") || cut_off(err)) &&
           (!page || read_rows(session, search, page, err)) &&
           session_script(session, "COMMIT", err);
}

static bool run_for_results(struct session *session, void *context, struct error *err)
{
    SCOPE(scope);
    struct results_search *search = context;
    const double deadline = clock_now() + indexing_seconds;
    struct horizon horizon;
    if (!reach_horizon(session, &scope, search->settings, deadline,
                       json_object_get(search->asked, "runs"), &horizon, err))
        return false;
    for (bool has_more = true; has_more;)
        if (!may_index(session, deadline, err) || !index_refresh_summaries(session, &has_more, err))
            return false;

    for (;;) {
        int64_t block;
        if (!find_results(session, search, &block, err))
            return false;
        if (!block)
            return true;
        if (!complete_block(session, &horizon, block, deadline, err) ||
            !index_list_fields(session, block, err))
            return false;
    }
}

struct job *search_results(struct scope *scope, struct results_search *search)
{
    search->scope = scope;
    return job_task(scope, POOL_SEARCH, run_for_results, search);
}
