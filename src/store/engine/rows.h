/*
 * Reading what PostgreSQL answered. Columns are read by name, and a wrong name is a bug that
 * aborts.
 */
#pragma once

#include "base/error.h"
#include "base/writer.h"

struct rows {
    const struct pg_result *result;
    const int *indexes; /* which of its rows these are, or NULL for all */
    size_t count;
};

struct row {
    const struct pg_result *result;
    int index;
};

/* Hands a whole result to the scope. NULL has no rows. */
struct rows rows_adopt(struct scope *scope, struct pg_result *result);

struct row rows_at(struct rows rows, size_t index);

/*
 * For a NULL column these give, in order: no data, NULL, false, NaN, 0 and false. Bytes and text
 * are borrowed from the result.
 */
struct bytes row_bytes(struct row row, const char *column);
const char *row_text(struct row row, const char *column);
bool row_id(struct row row, const char *column, struct id *id);
double row_number(struct row row, const char *column);
int64_t row_integer(struct row row, const char *column);
bool row_bool(struct row row, const char *column);

/*
 * Writes the columns from `first` to `last`, or to the end for NULL, as members of an open object.
 * A bytea is written in hex, and json as it is.
 */
void row_write_members(struct buffer *out, struct row row, const char *first, const char *last);

/* Writes an object of the columns from `first` on. */
void row_write(struct buffer *out, const char *key, struct row row, const char *first);

/* The rows from `first` on. */
struct rows rows_from(struct scope *scope, struct rows rows, size_t first);

/*
 * False if the row has a refusal in its column `refusal`, which then fills `err`. A stale refusal,
 * which calls for reading again, is ERROR_UNAVAILABLE.
 */
bool row_is_accepted(struct row row, struct error *err);

/* Which part of a list is wanted. A query fetches one row more, to know if there is a next page. */
struct page {
    int64_t after; /* the column `seq` of the last row seen */
    size_t limit;
};

#define PAGE_PARAMS(page)                                                                          \
    {"after", param_integer((page).after)},                                                        \
    {                                                                                              \
        "most", param_integer((int64_t)(page).limit + 1)                                           \
    }
