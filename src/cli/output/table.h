/* Objects laid out for people to read. */
#pragma once

#include "cli/output/describe.h"

/* A list of columns ends with `{0}`. */
struct column {
    const char *title;
    const char *member; /* NULL for the whole object */
    describer *describe;
};

/* A row for each object of an array, under the titles. A column with nothing in it is left out. */
void table_print(const json_t *items, const struct column *columns);

/* One object, with a line for each column that has something to say. */
void table_print_record(const json_t *item, const struct column *columns);

/* One such line, unless `text` is NULL. */
void table_print_field(const char *title, const char *text);

/* After an empty line and a heading, each member of `object` and its value as JSON; or nothing. */
void table_print_members(const char *heading, const json_t *object);
