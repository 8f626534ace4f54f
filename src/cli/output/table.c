#include "cli/output/table.h"

#include "cli/output/print.h"

#include <ctype.h>
#include <stdio.h>
#include <utf8proc.h>

enum {
    TITLE_WIDTH = 13,
    WIDEST_COLUMN = 60, /* a longer cell shifts the rest of its own row only */
    GAP = 2,
};

/* `text` has been made safe, and so is valid UTF-8. */
static size_t width_of(const char *text)
{
    size_t width = 0;
    for (utf8proc_int32_t c; *text; width += (size_t)utf8proc_charwidth(c))
        text += utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &c);
    return width;
}

static void widen(size_t *width, const char *cell)
{
    const size_t needed = width_of(cell);
    if (needed > *width)
        *width = needed < WIDEST_COLUMN ? needed : WIDEST_COLUMN;
}

/* Leaves out the columns of no width. */
static void print_row(const char *const *cells, const size_t *widths, size_t count)
{
    size_t padding = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t used = cells[i] ? width_of(cells[i]) : 0;
        if (cells[i] && widths[i]) {
            printf("%*s%s", (int)padding, "", cells[i]);
            padding = 0;
        }
        if (widths[i])
            padding += GAP + (used < widths[i] ? widths[i] - used : 0);
    }
    putchar('\n');
}

static const char *cell_of(struct scope *scope, const json_t *item, const struct column *column)
{
    const json_t *value = column->member ? json_object_get(item, column->member) : item;
    const char *text = column->describe(scope, value);
    return text ? print_safe(scope, bytes_of(text)) : NULL;
}

void table_print(const json_t *items, const struct column *columns)
{
    SCOPE(scope);
    const size_t rows = json_array_size(items);
    size_t count = 0;
    while (columns[count].title)
        count++;
    const char **cells = SCOPE_ARRAY(&scope, const char *, (rows + 1) * count);
    size_t *widths = SCOPE_ARRAY(&scope, size_t, count);

    for (size_t i = 0; i < count; i++) {
        for (size_t row = 0; row < rows; row++) {
            const char *cell = cell_of(&scope, json_array_get(items, row), &columns[i]);
            cells[(row + 1) * count + i] = cell;
            widen(&widths[i], cell ? cell : "");
        }
        char *title = scope_text(&scope, bytes_of(columns[i].title));
        for (char *c = title; *c; c++)
            *c = (char)toupper(*c);
        cells[i] = title;
        widen(&widths[i], widths[i] ? title : "");
    }
    for (size_t row = 0; rows && row <= rows; row++)
        print_row(cells + row * count, widths, count);
}

void table_print_field(const char *title, const char *text)
{
    if (text)
        print_line("%-*s %s", TITLE_WIDTH, title, text);
}

void table_print_record(const json_t *item, const struct column *columns)
{
    SCOPE(scope);
    for (const struct column *column = columns; column->title; column++)
        table_print_field(column->title, cell_of(&scope, item, column));
}

void table_print_members(const char *heading, const json_t *object)
{
    SCOPE(scope);
    size_t widths[] = {1, 1};
    const char *name;
    const json_t *value;
    if (json_object_size(object))
        printf("\n%s:\n", heading);
    json_object_foreach ((json_t *)object, name, value)
        widen(&widths[0], print_safe(&scope, bytes_of(name)));
    json_object_foreach ((json_t *)object, name, value) {
        const char *cells[] = {print_safe(&scope, bytes_of(name)),
                               print_safe(&scope, bytes_of(describe_json(&scope, value)))};
        printf("%*s", GAP, "");
        print_row(cells, widths, ARRAY_LEN(cells));
    }
}
