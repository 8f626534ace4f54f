#include "api/formats/csv.h"

#include "config/canonical.h"
#include "config/members.h"
#include "config/tree.h"

enum {
    MAX_COLUMNS = 16384, /* as many as a spreadsheet has */
    MAX_PREFIX = 256,    /* an object with a longer name stays in one cell */
};

/* Two fields can share a dotted name, as in {"a.b": 1, "a": {"b": 2}}. The second is numbered. */
static void add_cell(json_t *row, struct buffer *name, json_t *value)
{
    const size_t size = name->size;
    if (json_object_get(row, buffer_text(name)))
        buffer_format(name, " (%zu)", json_object_size(row));
    while (json_object_get(row, buffer_text(name)))
        buffer_add_char(name, '+');
    json_object_set_nocheck(row, buffer_text(name), value);
    name->size = size;
}

static void flatten(json_t *row, struct buffer *name, json_t *object)
{
    const size_t outer = name->size;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        name->size = outer;
        buffer_add(name, key);
        if (json_object_size(value) && name->size < MAX_PREFIX) {
            buffer_add_char(name, '.');
            flatten(row, name, value);
        } else {
            add_cell(row, name, value);
        }
    }
}

/* A spreadsheet runs a cell that looks like a formula, so such text gets a ' in front. Some
 * spreadsheets skip white space first, and some accept the full-width signs too. */
static bool looks_like_formula(struct bytes text)
{
    static const char *const signs[] = {"=",  "+",  "-",  "@",  "\t", "\r",
                                        "\n", "＝", "＋", "－", "＠"};
    while (bytes_skip(&text, " "))
        continue;
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (bytes_skip(&text, signs[i]))
            return true;
    return false;
}

static void write_text_cell(struct buffer *out, struct bytes text)
{
    buffer_add(out, looks_like_formula(text) ? "\"'" : "\"");
    for (size_t i = 0; i < text.size; i++) {
        const unsigned char c = (unsigned char)text.data[i];
        if (c == '"')
            buffer_add(out, "\"\"");
        else if ((c < ' ' && c != '\n' && c != '\t') || c == 0x7F)
            buffer_format(out, "\\u%04x", c);
        else if (c == 0xC2 && (unsigned char)text.data[i + 1] < 0xA0)
            buffer_format(out, "\\u%04x", (unsigned char)text.data[++i]);
        else
            buffer_add_char(out, (char)c);
    }
    buffer_add_char(out, '"');
}

static void write_cell(struct buffer *out, const json_t *value)
{
    SCOPE(scope);
    if (json_is_string(value))
        write_text_cell(out, tree_bytes(value));
    else if (json_is_array(value) || json_is_object(value))
        write_text_cell(out, canonical_bytes(&scope, value));
    else if (value && !json_is_null(value))
        canonical_append(out, value);
}

/* Writes the header if `row` is NULL. */
static void write_row(struct buffer *out, json_t *columns, const json_t *row)
{
    const char *separator = "";
    const char *name;
    json_t *unused;
    json_object_foreach (columns, name, unused) {
        buffer_add(out, separator);
        separator = ",";
        if (row)
            write_cell(out, json_object_get(row, name));
        else
            write_text_cell(out, bytes_of(name));
    }
    buffer_add(out, "\r\n");
}

bool csv_write(struct buffer *out, const json_t *list, struct error *err)
{
    SCOPE(scope);
    const json_t *items = json_object_get(list, "items");
    const json_t *named = json_object_get(list, "columns");
    json_t *columns = scope_json(&scope, json_object());
    json_t *flattened = scope_json(&scope, json_array());
    struct buffer name = {.scope = &scope};
    for (size_t i = 0; i < json_array_size(named); i++)
        json_object_set(columns, member_text(json_array_get(named, i), "name"), json_null());
    for (size_t i = 0;
         !named && i < json_array_size(items) && json_object_size(columns) <= MAX_COLUMNS; i++) {
        json_t *row = json_object();
        json_array_append_new(flattened, row);
        name.size = 0;
        flatten(row, &name, json_array_get(items, i));
        json_object_update_missing(columns, row);
    }
    if (json_object_size(columns) > MAX_COLUMNS)
        return error_set(err, ERROR_INPUT,
                         "as CSV this list would have over %d columns; ask for fewer items, "
                         "or for JSON",
                         MAX_COLUMNS);

    const json_t *rows = named ? items : flattened;
    if (json_object_size(columns))
        write_row(out, columns, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        write_row(out, columns, json_array_get(rows, i));
    return true;
}
