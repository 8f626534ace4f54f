#include "api/resources/table_query.h"

#include "api/core/list.h"
#include "api/formats/columns.h"
#include "api/formats/criteria.h"
#include "api/formats/groups.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

bool table_is_of_runs(const struct table_call *table)
{
    return table->kind && strcmp(table->kind, "run") == 0;
}

static bool read_state(const struct call *call, json_t *asked, struct error *err)
{
    static const char *const states[] = {"new", "running", "stopped", "failed", "done", "invalid"};
    const char *state = request_argument(call->request, "state");
    for (size_t i = 0; state && i < ARRAY_LEN(states); i++)
        if (strcmp(state, states[i]) == 0 && table_is_of_runs(call->state))
            return json_object_set_new(asked, "state", json_string(state)) == 0;
    return !state || error_set(err, ERROR_INPUT,
                               "'state' is for a run, which is new, running, stopped, failed, "
                               "done or invalid");
}

/* A condition on a field that nothing has is left as it was typed, and so matches nothing. */
static bool read_condition(struct call *call, const char *text, struct error *err)
{
    const struct table_call *table = call->state;
    json_t *asked = table->search.asked, *runs = json_object_get(asked, "runs");
    const json_t *column = columns_find_for_condition(table->known, text, table->hints);
    if (!column)
        return criteria_add_condition(runs, table->kind, text, err);
    if (column_is(column, "field"))
        return criteria_add_on_field(runs, (enum subject) * member_text(column, "subject"),
                                     member_text(column, "field"), text, err);
    const char *name = member_text(column, "name");
    return table_is_of_runs(table)
               ? criteria_add_on_metric(asked, "scores", name, text, err)
               : criteria_add_condition(runs, table->kind,
                                        criteria_with_field(call->scratch, text, name), err);
}

static bool read_conditions(struct call *call, struct error *err)
{
    const struct table_call *table = call->state;
    size_t index;
    json_t *text;
    json_array_foreach (table->filters.conditions, index, text)
        if (!read_condition(call, json_string_value(text), err))
            return error_wrap(err, "condition %zu", index + 1);
    return true;
}

/* Finds the column that a parameter names. A metric that is named in full may have no values yet,
 * and where there are no rows, any name will do. */
static bool find_column(struct call *call, const char *parameter, const char *typed,
                        const json_t **column, struct error *err)
{
    const struct table_call *table = call->state;
    if (columns_find(table->known, typed, column, err))
        return true;
    if (!criteria_is_on_metric(typed) && table->search.total > 0)
        return error_wrap(err, "'%s'", parameter);
    *column = scope_json(call->scope, json_pack("{s:s, s:s}", "name", typed, "role", "metric"));
    return true;
}

/* Reads NAME or -NAME. Leaves both outputs alone if the parameter is absent. */
static bool read_signed(struct call *call, const char *parameter, const json_t **column,
                        int *direction, struct error *err)
{
    const char *typed = request_argument(call->request, parameter);
    if (!typed)
        return true;
    *direction = *typed == '-' ? -1 : 1;
    return find_column(call, parameter, typed + (*typed == '-'), column, err);
}

static bool read_best(struct call *call, json_t *asked, struct error *err)
{
    const json_t *column = NULL;
    int direction = 0;
    if (!read_signed(call, "best", &column, &direction, err))
        return false;
    if (!column)
        return true;
    if (!criteria_is_on_metric(member_text(column, "name")) &&
        ((struct table_call *)call->state)->search.total > 0)
        return error_set(err, ERROR_INPUT, "'best' must be a metric of checkpoints");
    json_object_update_new(asked, json_pack("{s:s, s:i}", "best", member_text(column, "name"),
                                            "best_direction", direction));
    return true;
}

static json_t *term_name(char subject, const char *field)
{
    SCOPE(scope);
    const char *name = scope_format(&scope, "%c%s", subject, field);
    char *digits = scope_alloc(&scope, 2 * strlen(name) + 1);
    hex_encode(bytes_of(name), digits);
    return json_sprintf("\\x%s", digits);
}

static bool set_sort(json_t *asked, const json_t *column, struct error *err)
{
    const char *name = member_text(column, "name");
    if (strcmp(name, "author") == 0)
        json_object_set_new(asked, "sort_field", term_name(SUBJECT_NODE, name));
    else if (column_is(column, "field"))
        json_object_set_new(
            asked, "sort_field",
            term_name(*member_text(column, "subject"), member_text(column, "field")));
    else if (column_is_score(column))
        json_object_set_new(asked, "sort_score", json_string(name));
    else if (strcmp(name, "run") == 0 || strcmp(name, "model") == 0 ||
             strcmp(name, "checkpoint") == 0)
        return error_set(err, ERROR_INPUT, "'sort' takes any column but an ID");
    else if (strcmp(name, "created") != 0)
        json_object_set_new(asked, "sort_label", json_string(name));
    return true;
}

/* Groups are sorted by their cells, so the sorted column, or the metric whose spread it is, must be
 * among those that were chosen. */
static void choose_sorted(const struct table_call *table, const json_t *sorted)
{
    const char *name = member_text(sorted, "name");
    const size_t size =
        column_is(sorted, "spread") ? (size_t)(strrchr(name, '.') - name) : strlen(name);
    if (json_object_size(table->chosen))
        json_object_setn(table->chosen, name, size, json_object_getn(table->known, name, size));
}

static bool read_sort(struct call *call, json_t *asked, struct error *err)
{
    struct table_call *table = call->state;
    const json_t *column = NULL;
    table->direction = -1;
    if (table->over)
        table->known = groups_new(call->scope, table->over, table->known).columns;
    if (!read_signed(call, "sort", &column, &table->direction, err))
        return false;
    table->sort = column ? member_text(column, "name") : NULL;
    json_object_set_new(json_object_get(asked, "runs"), "direction",
                        json_integer(table->over ? -1 : table->direction));
    if (column && table->over)
        choose_sorted(table, column);
    return !column || table->over || set_sort(asked, column, err);
}

static bool read_group_over(struct call *call, const char *typed, struct error *err)
{
    struct table_call *table = call->state;
    const json_t *column;
    table->over = table->over ? table->over : scope_json(call->scope, json_object());
    if (strcmp(typed, "seeds") == 0) {
        groups_add_seeds(table->over, table->known);
        return true;
    }
    if (!find_column(call, "group_over", typed, &column, err))
        return false;
    const char *subject = member_text(column, "subject");
    if (subject && *subject == SUBJECT_CONFIG)
        return json_object_set(table->over, member_text(column, "field"), json_true()) == 0;
    return table->search.total == 0 ||
           error_set(err, ERROR_INPUT, "'group_over' is seeds, or a field of the config");
}

static bool read_repeated(struct call *call, struct error *err)
{
    struct table_call *table = call->state;
    const json_t *column;
    table->chosen = scope_json(call->scope, json_object());
    for (const struct argument *given = call->request->arguments; given && given->name; given++) {
        if (strcmp(given->name, "group_over") == 0 && !read_group_over(call, given->value, err))
            return false;
        if (strcmp(given->name, "column") != 0)
            continue;
        if (!find_column(call, "column", given->value, &column, err))
            return false;
        json_object_set(table->chosen, member_text(column, "name"), (json_t *)column);
    }
    return true;
}

static bool is_count(const char *text)
{
    return *text && strlen(text) <= 18 && !text[strspn(text, "0123456789")];
}

static bool is_rank(const char *text, bool is_number)
{
    char *end;
    if (!is_number || !*text)
        return strlen(text) % 2 == 0 && !text[strspn(text, "0123456789abcdef")];
    errno = 0;
    const double number = strtod(text, &end);
    return !*end && !text[strspn(text, "0123456789.e+-Infinity")] &&
           (errno == 0 || (number != 0 && isfinite(number)));
}

/* A cursor is the last row's RANK_KEY, or for groups the number that came before. */
static bool read_cursor(struct call *call, json_t *asked, struct error *err)
{
    struct table_call *table = call->state;
    const char *cursor = request_argument(call->request, "cursor");
    if (!cursor)
        return true;
    const size_t size = strcspn(cursor, "_");
    const char *rank = scope_text(call->scratch, (struct bytes){cursor, size});
    if (table->over ? !is_count(cursor)
                    : !cursor[size] || !is_count(cursor + size + 1) ||
                          !is_rank(rank, json_object_get(asked, "sort_score")))
        return error_set(err, ERROR_INPUT, "'cursor' must be the 'next' of an earlier page");
    if (table->over)
        table->offset = strtoull(cursor, NULL, 10);
    else
        json_object_update_new(
            asked, json_pack("{s:s, s:s}", "after_rank", rank, "after_key", cursor + size + 1));
    return true;
}

bool table_query_read_filters(struct call *call, struct error *err)
{
    struct table_call *table = call->state;
    table->hints = scope_json(call->scope, json_array());
    return read_state(call, table->search.asked, err) && read_conditions(call, err) &&
           read_best(call, table->search.asked, err);
}

bool table_query_read_layout(struct call *call, struct error *err)
{
    struct table_call *table = call->state;
    return list_read_limit(call, &table->limit, err) && read_repeated(call, err) &&
           read_sort(call, table->search.asked, err) && read_cursor(call, table->search.asked, err);
}
