#include "store/redaction/texts.h"

#include "base/asset.h"

#include <assert.h>

/* The database may also have tables of other programs, which are none of our business. */
static bool is_ours(struct scope *scope, const char *table)
{
    const char *creation = scope_format(scope, " TABLE %s (", table);
    for (const struct asset *asset = NULL; (asset = asset_next("sql/migrations/", asset));)
        if (strstr(asset->content.data, creation))
            return true;
    return false;
}

static void read_form(const char *form, struct text_column *column)
{
    static const char *const forms[] = {"text", "json", "json_text", "preimage", "fixed"};
    while (strcmp(form, forms[column->form]) != 0)
        column->form++;
}

bool texts_list(struct session *session, struct scope *scope, struct text_tables *tables,
                struct error *err)
{
    struct rows rows;
    if (!session_query(session, scope,
                       "SELECT tab, col, form FROM code.text_column ORDER BY tab, col", NO_PARAMS,
                       &rows, err))
        return false;
    struct text_column *columns = SCOPE_ARRAY(scope, struct text_column, rows.count);
    *tables = (struct text_tables){SCOPE_ARRAY(scope, struct text_table, rows.count), 0};
    for (size_t i = 0; i < rows.count; i++) {
        const char *table = row_text(rows_at(rows, i), "tab");
        if (!is_ours(scope, table))
            continue;
        if (tables->count == 0 || strcmp(table, tables->items[tables->count - 1].name) != 0)
            tables->items[tables->count++] =
                (struct text_table){table, &columns[i], 0, scope_json(scope, json_array())};
        tables->items[tables->count - 1].width++;
        columns[i].name = row_text(rows_at(rows, i), "col");
        read_form(row_text(rows_at(rows, i), "form"), &columns[i]);
    }
    return true;
}

void texts_set(struct text_row *row, const char *column, struct bytes value)
{
    const struct text_column *it = row->table->columns;
    while (strcmp(it->name, column) != 0)
        it++;
    assert(it->form != FORM_FIXED);
    if (it->form == FORM_JSON) {
        write_raw(&row->changes, column, value);
    } else if (it->form == FORM_PREIMAGE) {
        write_key(&row->changes, column);
        buffer_add(&row->changes, "\"\\\\x");
        hex_encode(value, buffer_reserve(&row->changes, 2 * value.size));
        row->changes.size += 2 * value.size;
        buffer_add_char(&row->changes, '"');
    } else {
        write_bytes(&row->changes, column, value);
    }
}

static bool visit_page(struct session *session, const struct text_table *table,
                       const struct text_walk *walk, struct rows rows, size_t *count,
                       struct error *err)
{
    SCOPE(scope);
    struct buffer changes = {.scope = &scope};
    const size_t before = *count;
    write_object(&changes, NULL);
    for (size_t i = 0; i < rows.count; i++) {
        SCOPE(scratch);
        struct text_row row = {&scratch, table, rows_at(rows, i), {.scope = &scratch}};
        if (!walk->visit(walk->context, &row, err))
            return false;
        if (row.changes.size == 0)
            continue;
        ++*count;
        if (!walk->writes) {
            json_array_append_new(table->places, json_string(row_text(row.row, "row_place")));
            continue;
        }
        write_object(&changes, row_text(row.row, "row_place"));
        buffer_add_bytes(&changes, buffer_bytes(&row.changes));
        write_object_end(&changes);
    }
    write_object_end(&changes);
    return !walk->writes || *count == before ||
           session_query(session, NULL, "SELECT code.rewrite_texts($table, $changes::jsonb)",
                         PARAMS({"table", param_text(table->name)},
                                {"changes", param_string(buffer_bytes(&changes))}),
                         NULL, err);
}

static bool walk_table(struct session *session, const struct text_table *table,
                       const struct text_walk *walk, struct error *err)
{
    SCOPE(scope);
    if (!session_query(session, NULL, "SELECT code.open_texts($*)",
                       PARAMS({"its_tab", param_text(table->name)},
                              {"since", param_text(walk->since)},
                              {"places", param_jsonb(&scope, table->places)},
                              {"locks", param_bool(walk->writes)}),
                       NULL, err))
        return false;
    size_t count = 0;
    for (struct rows rows = {.count = 1}; rows.count > 0;) {
        SCOPE(page);
        if (!session_query(session, &page, "FETCH 500 FROM texts", NO_PARAMS, &rows, err) ||
            !visit_page(session, table, walk, rows, &count, err))
            return false;
    }
    if (count > 0 && walk->changed)
        json_object_set_new(walk->changed, table->name, json_integer((json_int_t)count));
    return session_script(session, "CLOSE texts", err);
}

bool texts_walk(struct session *session, const struct text_tables *tables,
                const struct text_walk *walk, struct error *err)
{
    for (size_t i = 0; i < tables->count; i++)
        if (!walk_table(session, &tables->items[i], walk, err))
            return false;
    return true;
}
