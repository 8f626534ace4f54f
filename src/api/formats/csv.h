/* A list as RFC 4180 CSV that is safe in a spreadsheet and on a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a header and then a row for each object of `items`. Nested members become columns with
 * dotted names. Fails if there would be more columns than a spreadsheet has. */
bool csv_write(struct buffer *out, const json_t *items, struct error *err);
