/* GET /v1/results, the table with a row for each run; and GET /v1/fields, which tells the columns
 * that any nodes would have.
 *
 * What a typed name means depends on the fields and metrics that there are. So a request that names
 * any makes two trips: one for the columns of all that passes its other filters, and one for its
 * rows. */
#include "api/routes.h"

#include "api/formats/columns.h"
#include "api/formats/groups.h"
#include "api/resources/table_query.h"
#include "config/canonical.h"

enum {
    MAX_GROUPED = 10000 /* rows */
};

static bool read_columns(struct call *call, json_t **columns, struct error *err)
{
    const struct table_call *table = call->state;
    return table_is_of_runs(table)
               ? columns_of_runs(call->scope, &table->search, columns, err)
               : columns_of_nodes(call->scope, &table->search, table->kind, columns, err);
}

/* The columns to show: those that were asked for, or else those that vary. */
static bool choose_columns(struct call *call, json_t **shown, struct error *err)
{
    const struct table_call *table = call->state;
    bool wants_all;
    if (!call_flag(call, "all_fields", &wants_all, err) || !read_columns(call, shown, err))
        return false;
    if (json_object_size(table->chosen)) {
        *shown = table->chosen;
        return true;
    }

    const char *name;
    json_t *column;
    void *next;
    json_object_foreach_safe (*shown, next, name, column) {
        const bool is_sorted = table->sort && strcmp(name, table->sort) == 0;
        if (member_bool(column, "is_item", false) ||
            !(wants_all || is_sorted || member_bool(column, "varies", true)))
            json_object_del(*shown, name);
    }
    return true;
}

static void write_table(struct call *call, json_t *items, const char *next, size_t total,
                        const json_t *columns)
{
    const struct table_call *table = call->state;
    write_object(call->reply, NULL);
    write_tree(call->reply, "items", items);
    write_text(call->reply, "next", next);
    write_number(call->reply, "total", (double)total);
    columns_write(call->reply, "columns", columns);
    if (json_array_size(table->hints))
        write_tree(call->reply, "hints", table->hints);
    write_object_end(call->reply);
}

static bool reply_with_rows(struct call *call, const struct row_source *source,
                            const json_t *columns, struct error *err)
{
    const struct table_call *table = call->state;
    const struct rows rows = table->search.rows;
    json_t *items = scope_json(call->scratch, json_array());
    size_t count = 0;
    for (; count < rows.count && count < table->limit &&
           row_text(rows_at(rows, count), "model_preimage");
         count++) {
        SCOPE(scope);
        struct table_row row;
        if (!table_row_read(&scope, source, rows_at(rows, count), &row, err))
            return false;
        json_t *cells = table_row_cells(&row, columns);
        if (columns != table->chosen)
            json_object_set(cells, "evaluations", json_object_get(row.others, "evaluations"));
        json_array_append_new(items, cells);
    }
    const char *next =
        count == rows.count
            ? NULL
            : scope_format(call->scratch, "%s_%lld", row_text(rows_at(rows, count - 1), "rank"),
                           (long long)row_integer(rows_at(rows, count - 1), "key"));
    write_table(call, items, next, (size_t)table->search.total, columns);
    return true;
}

static bool reply_with_groups(struct call *call, const struct row_source *source,
                              const json_t *columns, struct error *err)
{
    const struct table_call *table = call->state;
    const struct rows rows = table->search.rows;
    if (rows.count > MAX_GROUPED ||
        (rows.count && !row_text(rows_at(rows, rows.count - 1), "model_preimage")))
        return error_set(
            err, ERROR_INPUT,
            "these %lld runs are too many to group: the limit is %d, or fewer if their "
            "configs are large; narrow them with 'under', 'since' or a condition",
            (long long)table->search.total, MAX_GROUPED);
    struct groups groups = groups_new(call->scratch, table->over, columns);
    for (size_t i = 0; i < rows.count; i++) {
        SCOPE(scope);
        struct table_row row;
        if (!table_row_read(&scope, source, rows_at(rows, i), &row, err))
            return false;
        groups_add(&groups, &row);
    }

    json_t *all = groups_finish(&groups), *items = scope_json(call->scratch, json_array());
    const size_t total = json_array_size(all), end = table->offset + table->limit;
    if (table->sort)
        groups_sort(all, table->sort, table->direction);
    for (size_t i = table->offset; i < total && i < end; i++)
        json_array_append(items, json_array_get(all, i));
    write_table(call, items, end < total ? scope_format(call->scratch, "%zu", end) : NULL, total,
                groups.columns);
    return true;
}

static bool reply_with_table(struct call *call, struct error *err)
{
    struct table_call *table = call->state;
    struct row_source source;
    json_t *columns;
    withheld_prepare(call, &table->doubts);
    return choose_columns(call, &columns, err) &&
           row_source_open(call, &table->search, &table->doubts, &source, err) &&
           (table->over ? reply_with_groups : reply_with_rows)(call, &source, columns, err);
}

static bool on_facts(struct call *call, struct error *err)
{
    struct table_call *table = call->state;
    return withheld_read(call, &table->doubts, reply_with_table, err);
}

static bool on_rows(struct call *call, struct error *err)
{
    struct job *job = withheld_ask(call, ((struct table_call *)call->state)->search.rows);
    return job ? call_await(call, job, on_facts) : reply_with_table(call, err);
}

static bool reply_with_fields(struct call *call, struct error *err)
{
    const struct table_call *table = call->state;
    json_t *columns;
    if (!read_columns(call, &columns, err))
        return false;
    write_object(call->reply, NULL);
    columns_write(call->reply, "columns", columns);
    write_number(call->reply, "total", (double)table->search.total);
    write_object_end(call->reply);
    return true;
}

static bool find_rows(struct call *call, struct error *err)
{
    struct table_call *table = call->state;
    table->search.compares = true;
    if (!table_query_read_filters(call, err))
        return false;
    if (call->request->route->handle == table_of_fields)
        return call_await(call, search_results(call->scope, &table->search), reply_with_fields);

    if (!table_query_read_layout(call, err))
        return false;
    json_object_set_new(json_object_get(table->search.asked, "runs"), "most",
                        json_integer((json_int_t)(table->over ? MAX_GROUPED : table->limit) + 1));
    return call_await(call, search_results(call->scope, &table->search), on_rows);
}

static bool on_names(struct call *call, struct error *err)
{
    struct table_call *table = call->state;
    return read_columns(call, &table->known, err) && find_rows(call, err);
}

static bool find_names(struct call *call, struct error *err)
{
    static const char *const naming[] = {"where", "sort", "best", "column", "group_over"};
    struct table_call *table = call->state;
    json_t *nodes = filters_for_kind(call, table->kind);
    if (!table->kind) /* They would add nothing to their models' fields. */
        json_object_set_new(nodes, "other_kinds", json_pack("[s, s]", "run", "checkpoint"));
    table->search = (struct results_search){
        call->settings, .asked = scope_json(call->scope, json_pack("{s:O}", "runs", nodes))};
    for (size_t i = 0; i < ARRAY_LEN(naming); i++)
        if (request_argument(call->request, naming[i]))
            return call_await(call, search_results(call->scope, &table->search), on_names);
    return find_rows(call, err);
}

static bool begin(struct call *call, const char *kind, struct error *err)
{
    struct table_call *table = call->state = SCOPE_NEW(call->scope, struct table_call);
    table->kind = kind;
    return filters_read(call, find_names, err);
}

bool table_of_results(struct call *call, struct error *err)
{
    return begin(call, "run", err);
}

bool table_of_fields(struct call *call, struct error *err)
{
    return begin(call, request_argument(call->request, "kind"), err);
}
