/* The form of each line of an export: docs/reference/formats.md. Errors do not name the line. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* A node's line can be longer than the request that made it. */
#define IMPORT_MAX_BODY (48 * MIB)

/* Takes a line from the front of `text`. `data` is NULL for one that has only white space. */
struct bytes format_take_line(struct bytes *text);

/* Reads the first line, and gives its profiles. */
bool format_read_head(struct scope *scope, struct bytes text, json_t **line, struct error *err);

/* Reads any later line, and checks its members. Those that are null are removed. */
bool format_read_line(struct scope *scope, struct bytes text, json_t **line, struct error *err);

/* Whether an export that ends with `last` is whole. `count` is of the lines that are not blank. */
bool format_check_end(struct bytes last, size_t count, struct error *err);
