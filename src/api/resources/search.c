/* GET /v1/nodes: turns the query parameters into a search, and its hits into a list. */
#include "api/routes.h"

#include "api/core/filters.h"
#include "api/core/list.h"
#include "api/core/withheld.h"
#include "api/formats/columns.h"
#include "api/formats/criteria.h"
#include "config/canonical.h"
#include "config/tree.h"
#include "identity/rules/with_defaults.h"
#include "store/queries/nodes.h"
#include "store/queries/results.h"

#include <stdlib.h>

enum {
    MAX_CURSOR = 700 /* room for any double, spelt out */
};

struct listing {
    struct filters filters;
    struct search search;
    const char *kind; /* may be NULL */
    size_t limit;
    bool wants_defaults;
    struct doubts doubts;

    /* Once a search has found nothing: the fields that there are, and what to say of the
     * conditions. */
    struct results_search names;
    json_t *hints;
};

static const char *argument(const struct call *call, const char *name)
{
    return request_argument(call->request, name);
}

static void set_text(json_t *asked, const char *name, const char *text)
{
    if (text)
        json_object_set_new(asked, name, json_string(text));
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

#define IS_ONE_OF(text, ...) is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})

static bool has_condition(const struct listing *listing, bool (*is_such)(const char *))
{
    for (size_t i = 0; i < json_array_size(listing->filters.conditions); i++)
        if (is_such(json_string_value(json_array_get(listing->filters.conditions, i))))
            return true;
    return false;
}

/* Checks that `state` suits `kind`. If only one kind has that state, sets `kind` to it. */
static bool narrow_by_state(const char *state, const char **kind, struct error *err)
{
    const bool suits_run =
        (!*kind || strcmp(*kind, "run") == 0) &&
        IS_ONE_OF(state, "new", "running", "stopped", "failed", "done", "invalid");
    const bool suits_checkpoint = (!*kind || strcmp(*kind, "checkpoint") == 0) &&
                                  IS_ONE_OF(state, "available", "missing", "invalid");
    if (suits_run != suits_checkpoint)
        *kind = suits_run ? "run" : "checkpoint";
    return suits_run || suits_checkpoint ||
           error_set(err, ERROR_INPUT,
                     "'state' is for a run, which is new, running, stopped, failed, done or "
                     "invalid; or a checkpoint, which is available, missing or invalid");
}

/* Comes first, since what a condition means depends on the kind. */
static bool read_kind(const struct call *call, struct listing *listing, struct error *err)
{
    json_t *asked = listing->search.asked;
    const char *state = argument(call, "state");
    listing->kind = argument(call, "kind");
    if (!listing->kind && (argument(call, "sort") || has_condition(listing, criteria_is_on_metric)))
        listing->kind = "checkpoint";
    if (state && !narrow_by_state(state, &listing->kind, err))
        return false;
    set_text(asked, "kind", listing->kind);
    set_text(asked, "state", state);

    /* Runs and checkpoints match on their model's fields too, and would bury the models among the
     * hits. So they are left out unless the search asks about a state or a budget. */
    if ((argument(call, "where") || argument(call, "profile")) && !state &&
        !has_condition(listing, criteria_is_on_budget))
        json_object_set_new(asked, "other_kinds", json_pack("[s, s]", "run", "checkpoint"));
    return true;
}

static bool read_conditions(const struct listing *listing, struct error *err)
{
    size_t index;
    json_t *text;
    json_array_foreach (listing->filters.conditions, index, text)
        if (!criteria_add_condition(listing->search.asked, listing->kind, json_string_value(text),
                                    err))
            return error_wrap(err, "condition %zu", index + 1);
    return true;
}

static bool read_order(const struct call *call, const struct listing *listing, struct error *err)
{
    const char *order = argument(call, "order");
    if (order && (!IS_ONE_OF(order, "oldest", "newest") || argument(call, "sort")))
        return error_set(err, ERROR_INPUT, "'order' is oldest or newest, and excludes 'sort'");
    bool is_reversed = order && strcmp(order, "newest") == 0;

    if (argument(call, "sort")) {
        struct bytes sort = bytes_of(argument(call, "sort"));
        is_reversed = bytes_skip(&sort, "-");
        if (!bytes_skip(&sort, "metrics.") || !criteria_has_metrics(listing->kind))
            return error_set(err, ERROR_INPUT,
                             "'sort' is for checkpoints and evaluations: metrics.NAME, or "
                             "-metrics.NAME for the highest first");
        set_text(listing->search.asked, "sort", sort.data);
    }
    json_object_set_new(listing->search.asked, "direction", json_integer(is_reversed ? -1 : 1));
    return true;
}

static bool is_rank(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    return IS_ONE_OF(text, "NaN", "Infinity", "-Infinity") ||
           (end > text && !*end && !text[strspn(text, "0123456789.-")]);
}

/* A cursor is the last hit's seq. In a search sorted by a metric, it is RANK_SEQ. */
static bool read_cursor(const struct call *call, json_t *asked, struct error *err)
{
    const char *cursor = argument(call, "cursor");
    if (!cursor)
        return true;
    const size_t size = strcspn(cursor, "_");
    const bool is_sorted = json_object_get(asked, "sort") != NULL;
    const bool is_reversed = json_integer_value(json_object_get(asked, "direction")) < 0;
    const char *seq = is_sorted && cursor[size] ? cursor + size + 1 : cursor;
    const char *rank = scope_format(call->scratch, "%s%.*s", is_reversed && !is_sorted ? "-" : "",
                                    (int)size, cursor);
    const size_t digits = strspn(seq, "0123456789");
    if (is_sorted != (cursor[size] == '_') || size > MAX_CURSOR || !is_rank(rank) || seq[digits] ||
        digits == 0 || digits > 18)
        return error_set(err, ERROR_INPUT, "'cursor' must be the 'next' of an earlier page");
    set_text(asked, "after_rank", rank);
    set_text(asked, "after_seq", seq);
    return true;
}

static void write_with_defaults(struct call *call, struct row row)
{
    SCOPE(scope);
    struct node node;
    struct error damage;
    if (!node_open(&scope, row_bytes(row, "preimage"), &node, &damage))
        return;
    const json_t *full = config_by_catalog(&scope, call->settings->catalog, &node);
    if (full != node.config)
        write_tree(call->reply, "with_defaults", full);
}

static void write_hit(struct call *call, size_t index)
{
    const struct listing *listing = call->state;
    const struct rows records = listing->search.records;
    const struct row row = rows_at(listing->search.nodes, index);
    const bool is_training = row_text(row, "model") != NULL;
    write_object(call->reply, NULL);
    node_row_write_members(call->reply, row);
    if (is_training) { /* A run or a checkpoint has more members. */
        write_text(call->reply, "state", withheld_state(&listing->doubts, row));
        row_write_members(call->reply, row, "model", "model");
    } else if (listing->wants_defaults) {
        write_with_defaults(call, row);
    }
    if (records.count && row_text(rows_at(records, index), "id"))
        result_row_write(call->reply, is_training ? "checkpoint" : "output",
                         rows_at(records, index));
    write_object_end(call->reply);
}

static const char *cursor_after(struct call *call, struct row row)
{
    const long long seq = row_integer(row, "seq");
    return argument(call, "sort")
               ? scope_format(call->scratch, "%s_%lld", row_text(row, "rank"), seq)
               : scope_format(call->scratch, "%lld", seq);
}

static bool reply_with_hits(struct call *call, struct error *err)
{
    (void)err;
    struct listing *listing = call->state;
    const struct rows nodes = listing->search.nodes;
    withheld_prepare(call, &listing->doubts);
    size_t count = 0;
    write_object(call->reply, NULL);
    write_array(call->reply, "items");
    while (count < nodes.count && count < listing->limit &&
           row_text(rows_at(nodes, count), "preimage"))
        write_hit(call, count++);
    write_array_end(call->reply);
    write_text(call->reply, "next",
               count < nodes.count ? cursor_after(call, rows_at(nodes, count - 1)) : NULL);
    if (member_bool(listing->search.asked, "wants_total", false))
        write_number(call->reply, "total", (double)listing->search.total);
    if (json_array_size(listing->hints))
        write_tree(call->reply, "hints", listing->hints);
    write_object_end(call->reply);
    return true;
}

static bool on_facts(struct call *call, struct error *err)
{
    struct listing *listing = call->state;
    return withheld_read(call, &listing->doubts, reply_with_hits, err);
}

static call_step begin_search;

/* Gives each condition's field its full name, or a hint. True if any has changed. */
static bool complete_conditions(struct call *call, const json_t *columns)
{
    const struct listing *listing = call->state;
    const bool has_metrics = !listing->kind || criteria_has_metrics(listing->kind);
    bool has_changed = false;
    size_t index;
    json_t *condition;
    json_array_foreach (listing->filters.conditions, index, condition) {
        const char *text = scope_text(call->scratch, tree_bytes(condition));
        const json_t *column = columns_find_for_condition(columns, text, listing->hints);
        if (!column)
            continue;
        const char *full =
            criteria_with_field(call->scratch, text, column_in_search(call->scratch, column));
        if (column_is(column, "metric") && !(has_metrics && criteria_is_on_metric(full))) {
            columns_add_hint(listing->hints, text,
                             "this is a metric, which the results of runs can be searched by",
                             NULL);
        } else if (!bytes_equal(criteria_field(full), criteria_field(text))) {
            json_string_set(condition, full);
            has_changed = true;
        }
    }
    return has_changed;
}

static bool on_names(struct call *call, struct error *err)
{
    struct listing *listing = call->state;
    json_t *columns;
    listing->hints = scope_json(call->scope, json_array());
    if (!columns_of_nodes(call->scratch, &listing->names, listing->kind, &columns, err))
        return false;
    return complete_conditions(call, columns) ? begin_search(call, err)
                                              : reply_with_hits(call, err);
}

/* Finding the fields' names takes a while, so only a search that has found nothing does it. */
static bool on_hits(struct call *call, struct error *err)
{
    struct listing *listing = call->state;
    if (listing->search.nodes.count == 0 && argument(call, "where") && !listing->hints) {
        json_t *scope = filters_for_kind(call, listing->kind);
        json_object_set(scope, "other_kinds",
                        json_object_get(listing->search.asked, "other_kinds"));
        listing->names = (struct results_search){
            call->settings, .asked = scope_json(call->scope, json_pack("{s:O}", "runs", scope))};
        return call_await(call, search_results(call->scope, &listing->names), on_names);
    }
    struct job *job = withheld_ask(call, listing->search.nodes);
    return job ? call_await(call, job, on_facts) : reply_with_hits(call, err);
}

static bool begin_search(struct call *call, struct error *err)
{
    struct listing *listing = call->state;
    json_t *asked = filters_for_kind(call, NULL);
    listing->search = (struct search){.settings = call->settings, .asked = asked};

    bool wants_total;
    if (!read_kind(call, listing, err) || !list_read_limit(call, &listing->limit, err) ||
        !call_flag(call, "count", &wants_total, err) ||
        !call_flag(call, "defaults", &listing->wants_defaults, err) ||
        !read_conditions(listing, err) || !read_order(call, listing, err) ||
        !read_cursor(call, asked, err))
        return false;
    json_object_set_new(asked, "most", json_integer((json_int_t)listing->limit + 1));
    json_object_set_new(asked, "wants_total", json_boolean(wants_total));
    if (listing->wants_defaults) /* Every config on the page is parsed. */
        request_make_heavy(call->request);
    return call_await(call, search_run(call->scope, &listing->search), on_hits);
}

bool search_nodes(struct call *call, struct error *err)
{
    call->state = SCOPE_NEW(call->scope, struct listing);
    return filters_read(call, begin_search, err);
}
