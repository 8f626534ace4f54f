/* Values on their way to PostgreSQL, in its binary form. NULL, and NaN for a number, mean NULL. */
#pragma once

#include "base/buffer.h"
#include "base/digest.h"

enum sql_type {
    SQL_BOOL = 16,
    SQL_BYTEA = 17,
    SQL_BIGINT = 20,
    SQL_INTEGER = 23,
    SQL_TEXT = 25,
    SQL_JSON = 114,
    SQL_DOUBLE = 701,
    SQL_TIMESTAMP = 1184,
    SQL_BITS = 1562,
    SQL_JSONB = 3802,
};

struct param {
    enum sql_type type;
    bool is_null;
    struct bytes bytes; /* the value, borrowed, if its type has no fixed size */
    uint64_t bits;      /* the value, for the other types */
};

struct named_param {
    const char *name; /* a literal */
    struct param value;
};

struct params {
    const struct named_param *items;
    size_t count;
};

/* As in PARAMS({"id", param_id(id)}, {"most", param_integer(10)}). */
#define PARAMS(...)                                                                                \
    ((struct params){(const struct named_param[]){__VA_ARGS__},                                    \
                     ARRAY_LEN(((const struct named_param[]){__VA_ARGS__}))})
#define NO_PARAMS ((struct params){0})

/* Rows of parameters, copied and encoded. The first row gives the columns, and all must agree. */
struct table {
    struct buffer values; /* row after row */
    size_t count;
    struct column {
        const char *name;
        enum sql_type type;
    } * columns;
    size_t width;
};

void table_add_row(struct table *table, struct scope *scope, struct params row);

struct param param_bool(bool value);
struct param param_integer(int64_t value);
struct param param_number(double value);
struct param param_id(const struct id *id);
struct param param_text(const char *text);
struct param param_string(struct bytes text);
struct param param_bytes(struct bytes bytes);
struct param param_bits(struct bytes bits);

/* A tree as canonical text, and as jsonb. The scope holds the bytes. */
struct param param_tree(struct scope *scope, const json_t *value);
struct param param_jsonb(struct scope *scope, const json_t *value);

/* Appends the length, or -1 for NULL, and the bytes: an element of an array on the wire. */
void param_append(struct buffer *out, const struct param *param);
void param_append_int32(struct buffer *out, uint32_t value);

/* Takes one such element from the front of `encoded`. For NULL, the result has no `data`. */
struct bytes param_take(struct bytes *encoded);

/* Appends the start of an array of `count` elements. */
void param_append_array(struct buffer *out, enum sql_type type, size_t count);
