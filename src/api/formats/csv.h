/* A list as RFC 4180 CSV that is safe in a spreadsheet and on a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a header and then a row for each of a list's `items`. Nested members become columns with
 * dotted names. If the list has `columns`, just those are written, and so the header is the same on
 * every page. Fails if there would be more columns than a spreadsheet has. */
bool csv_write(struct buffer *out, const json_t *list, struct error *err);
