#include "store/transfer/export.h"

#include "config/canonical.h"

/* PostgreSQL spells JSON in its own way, and would write 1e21 as an integer. */
static bool write_members(struct buffer *out, struct bytes text, struct error *err)
{
    SCOPE(scope);
    json_t *record = scope_json(
        &scope, json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL));
    const char *key;
    json_t *value;
    json_object_foreach (record, key, value)
        if (!json_is_null(value))
            write_tree(out, key, value);
    return record || error_set(err, ERROR_SYSTEM, "a stored record is damaged");
}

static bool write_line(struct buffer *out, struct row row, struct error *err)
{
    const struct bytes preimage = row_bytes(row, "preimage");
    const struct bytes record = row_bytes(row, "record");

    /* A preimage's members go in as they are, without its braces. */
    buffer_add_char(out, '{');
    if (preimage.size > 2) {
        write_text(out, "type", "node");
        row_write_members(out, row, "id", "id");
        write_raw(out, NULL, (struct bytes){preimage.data + 1, preimage.size - 2});
        row_write_members(out, row, row_text(row, "taken") ? "taken" : "author", NULL);
    }
    if (record.data && !write_members(out, record, err))
        return false;
    buffer_add(out, "}\n");
    return true;
}

static bool begin(struct session *session, struct export *export, struct error *err)
{
    SCOPE(scope);
    struct rows rows;
    export->cursor = (struct export_cursor){id_random(), .page = 1};
    if (!session_script(session, "SELECT code.drop_old_exports()", err) ||
        !session_script(session, "BEGIN ISOLATION LEVEL REPEATABLE READ", err) ||
        !session_query(
            session, &scope, "SELECT * FROM code.begin_export($*)",
            PARAMS({"which", param_id(&export->cursor.snapshot)}, {"root", param_id(export->root)}),
            &rows, err))
        return false;
    export->cursor.lines = row_integer(rows_at(rows, 0), "lines");
    export->bytes = row_integer(rows_at(rows, 0), "bytes");
    return session_script(session, "COMMIT", err);
}

static bool write_page(struct session *session, struct export *export, struct error *err)
{
    SCOPE(scope);
    struct export_cursor *cursor = &export->cursor;
    struct rows rows;
    if (!session_query(
            session, &scope, "SELECT * FROM code.read_export($*)",
            PARAMS({"which", param_id(&cursor->snapshot)}, {"wanted", param_integer(cursor->page)}),
            &rows, err))
        return false;
    if (rows.count == 0)
        return error_set(err, ERROR_CONFLICT,
                         "the export's snapshot is gone, after an idle hour, many later exports or "
                         "a crash of the database; begin again");

    for (size_t i = 0; i < rows.count; i++)
        if (!write_line(export->out, rows_at(rows, i), err))
            return false;
    cursor->page = row_integer(rows_at(rows, 0), "next");
    return true;
}

static bool finish(struct session *session, struct export *export, struct error *err)
{
    SCOPE(scope);
    export->is_over = true;
    buffer_format(export->out, "{\"type\":\"end\",\"lines\":%lld}\n",
                  (long long)export->cursor.lines);
    return session_query(session, &scope, "DELETE FROM export WHERE id = $id",
                         PARAMS({"id", param_id(&export->cursor.snapshot)}), NULL, err);
}

/* The snapshot goes only in a call that does not need it, so that any call can be repeated. */
static bool read_page(struct session *session, void *context, struct error *err)
{
    struct export *export = context;
    if (export->is_new)
        return begin(session, export, err) && write_page(session, export, err) &&
               (export->cursor.page || finish(session, export, err));
    return export->cursor.page ? write_page(session, export, err) : finish(session, export, err);
}

struct job *export_read(struct scope *scope, struct export *export)
{
    return job_task(scope, POOL_BULK, read_page, export);
}

struct job *export_open_lineage(struct scope *scope, const struct id *root, struct page page)
{
    static const struct query query = {POOL_SLOW, .sql = "SELECT * FROM code.open_lineage($*)"};
    return job_new(scope, &query,
                   PARAMS({"root", param_id(root)},
                          {"producer", param_text("pkg:generic/" PACKAGE_NAME "@" PACKAGE_VERSION)},
                          PAGE_PARAMS(page)));
}
