/* Objects laid out for people to read. */
#pragma once

#include "cli/output/describe.h"

/* A list of columns ends with `{0}`. */
struct column {
    const char *title;
    const char *member; /* NULL for the whole object */
    describer *describe;
};

/* Prints a row for each object of an array, under the titles. Empty columns are left out. */
void table_print(const json_t *items, const struct column *columns);

/* Prints one object, with a line for each column that has a value. */
void table_print_record(const json_t *item, const struct column *columns);

/* One such line, unless `text` is NULL. */
void table_print_field(const char *title, const char *text);

/* Prints a blank line, the heading, and each member with its value as JSON. Prints nothing for an
 * empty object. */
void table_print_members(const char *heading, const json_t *object);
