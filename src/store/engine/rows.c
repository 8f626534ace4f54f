#include "store/engine/rows.h"

#include "base/clock.h"
#include "store/engine/param.h"

#include <assert.h>
#include <endian.h>
#include <libpq-fe.h>
#include <math.h>
#include <stdio.h>

/* PostgreSQL counts microseconds from the year 2000. */
enum {
    SECONDS_BEFORE_2000 = 946684800
};

static void release_result(void *result)
{
    PQclear(result);
}

struct rows rows_adopt(struct scope *scope, PGresult *result)
{
    return (struct rows){scope_adopt(scope, result, release_result), NULL,
                         (size_t)PQntuples(result)};
}

struct row rows_at(struct rows rows, size_t index)
{
    assert(index < rows.count);
    return (struct row){rows.result, rows.indexes ? rows.indexes[index] : (int)index};
}

/*
 * PQfnumber is slow. Column names are literals, so a name's address is the key of a small cache of
 * where that column was last found. A guess from the cache is always checked.
 */
static int column_named(struct row row, const char *name)
{
    static _Thread_local int guesses[1021];
    int *column = &guesses[(uintptr_t)name % ARRAY_LEN(guesses)];
    if (*column >= PQnfields(row.result) || strcmp(PQfname(row.result, *column), name) != 0)
        *column = PQfnumber(row.result, name);
    assert(*column >= 0);
    return *column;
}

static struct bytes value_at(struct row row, int column)
{
    if (PQgetisnull(row.result, row.index, column))
        return (struct bytes){0};
    return (struct bytes){PQgetvalue(row.result, row.index, column),
                          (size_t)PQgetlength(row.result, row.index, column)};
}

static int64_t integer_of(struct bytes value)
{
    uint32_t narrow;
    uint64_t wide = 0;
    if (value.size == sizeof narrow) {
        memcpy(&narrow, value.data, sizeof narrow);
        return (int32_t)be32toh(narrow);
    }
    if (value.size == sizeof wide)
        memcpy(&wide, value.data, sizeof wide);
    return (int64_t)be64toh(wide);
}

static double double_of(struct bytes value)
{
    const int64_t bits = integer_of(value);
    double number;
    memcpy(&number, &bits, sizeof number);
    return value.data ? number : NAN;
}

struct bytes row_bytes(struct row row, const char *column)
{
    return value_at(row, column_named(row, column));
}

const char *row_text(struct row row, const char *column)
{
    return row_bytes(row, column).data; /* libpq ends every value with a NUL. */
}

bool row_id(struct row row, const char *column, struct id *id)
{
    const struct bytes value = row_bytes(row, column);
    if (value.size != ID_SIZE)
        return false;
    memcpy(id->digest, value.data, ID_SIZE);
    return true;
}

double row_number(struct row row, const char *column)
{
    return double_of(row_bytes(row, column));
}

int64_t row_integer(struct row row, const char *column)
{
    return integer_of(row_bytes(row, column));
}

bool row_bool(struct row row, const char *column)
{
    const struct bytes value = row_bytes(row, column);
    return value.data && value.data[0];
}

static void write_time(struct buffer *out, const char *key, int64_t microseconds)
{
    const int64_t fraction = (microseconds % 1000000 + 1000000) % 1000000; /* never negative */
    const struct timespec time = {SECONDS_BEFORE_2000 + (microseconds - fraction) / 1000000,
                                  fraction * 1000};
    write_text(out, key, clock_timestamp(time).text);
}

static void write_column(struct buffer *out, struct row row, int column)
{
    const char *key = PQfname(row.result, column);
    const struct bytes value = value_at(row, column);
    const Oid type = PQftype(row.result, column);

    if (!value.data || type == SQL_JSON)
        write_raw(out, key, value);
    else if (type == SQL_BOOL)
        write_bool(out, key, value.data[0]);
    else if (type == SQL_BYTEA)
        write_hex(out, key, value);
    else if (type == SQL_BIGINT || type == SQL_INTEGER)
        write_number(out, key, (double)integer_of(value));
    else if (type == SQL_DOUBLE)
        write_number(out, key, double_of(value));
    else if (type == SQL_TIMESTAMP)
        write_time(out, key, integer_of(value));
    else
        write_bytes(out, key, value);
}

void row_write_members(struct buffer *out, struct row row, const char *first, const char *last)
{
    const int end = last ? column_named(row, last) + 1 : PQnfields(row.result);
    for (int column = column_named(row, first); column < end; column++)
        write_column(out, row, column);
}

void row_write(struct buffer *out, const char *key, struct row row, const char *first)
{
    write_object(out, key);
    row_write_members(out, row, first, NULL);
    write_object_end(out);
}

struct rows rows_from(struct scope *scope, struct rows rows, size_t first)
{
    int *indexes = SCOPE_ARRAY(scope, int, rows.count);
    for (size_t i = first; i < rows.count; i++)
        indexes[i - first] = rows_at(rows, i).index;
    return (struct rows){rows.result, indexes, rows.count - first};
}

/* A refusal is a code, a pointer and a message, each on a line. */
bool row_is_accepted(struct row row, struct error *err)
{
    struct bytes refusal = row_bytes(row, "refusal");
    if (!refusal.data)
        return true;

    enum error_code code = ERROR_UNAVAILABLE;
    if (bytes_skip(&refusal, "input\n"))
        code = ERROR_INPUT;
    else if (bytes_skip(&refusal, "forbidden\n"))
        code = ERROR_FORBIDDEN;
    else if (bytes_skip(&refusal, "conflict\n"))
        code = ERROR_CONFLICT;
    else
        bytes_skip(&refusal, "stale\n");

    const int size = (int)strcspn(refusal.data, "\n");
    error_set(err, code, "%s", refusal.data + size + 1);
    snprintf(err->pointer, sizeof err->pointer, "%.*s", size, refusal.data);
    return size > 0 && error_wrap(err, "%s", err->pointer);
}
