/* A list as RFC 4180 CSV that is safe in a spreadsheet and on a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a row for each object of `items`, under a row that names all their members, dotted. */
bool csv_write(struct buffer *out, const json_t *items, struct error *err);
