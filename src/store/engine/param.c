#include "store/engine/param.h"

#include "config/canonical.h"

#include <assert.h>
#include <endian.h>
#include <math.h>

struct param param_bool(bool value)
{
    return (struct param){SQL_BOOL, .bits = value};
}

struct param param_integer(int64_t value)
{
    return (struct param){SQL_BIGINT, .bits = (uint64_t)value};
}

struct param param_number(double value)
{
    struct param param = {SQL_DOUBLE, .is_null = isnan(value)};
    memcpy(&param.bits, &value, sizeof value);
    return param;
}

struct param param_id(const struct id *id)
{
    return param_bytes(id ? id_bytes(id) : (struct bytes){0});
}

struct param param_text(const char *text)
{
    return param_string(text ? bytes_of(text) : (struct bytes){0});
}

struct param param_string(struct bytes text)
{
    return (struct param){SQL_TEXT, .is_null = !text.data, .bytes = text};
}

struct param param_bytes(struct bytes bytes)
{
    return (struct param){SQL_BYTEA, .is_null = !bytes.data, .bytes = bytes};
}

struct param param_bits(struct bytes bits)
{
    return (struct param){SQL_BITS, .is_null = !bits.data, .bytes = bits};
}

struct param param_tree(struct scope *scope, const json_t *value)
{
    return param_string(value ? canonical_bytes(scope, value) : (struct bytes){0});
}

struct param param_jsonb(struct scope *scope, const json_t *value)
{
    struct param param = param_tree(scope, value);
    param.type = SQL_JSONB;
    return param;
}

void table_add_row(struct table *table, struct scope *scope, struct params row)
{
    if (table->count++ == 0) {
        table->values.scope = scope;
        table->columns = SCOPE_ARRAY(scope, struct column, row.count);
        table->width = row.count;
        for (size_t i = 0; i < row.count; i++)
            table->columns[i] = (struct column){row.items[i].name, row.items[i].value.type};
    }
    assert(row.count == table->width);
    for (size_t i = 0; i < row.count; i++)
        param_append(&table->values, &row.items[i].value);
}

void param_append_int32(struct buffer *out, uint32_t value)
{
    value = htobe32(value);
    buffer_append(out, &value, sizeof value);
}

void param_append(struct buffer *out, const struct param *param)
{
    const uint64_t bits = htobe64(param->bits);
    if (param->is_null) {
        param_append_int32(out, UINT32_MAX);
    } else if (param->type == SQL_BOOL) {
        param_append_int32(out, 1);
        buffer_add_char(out, (char)param->bits);
    } else if (param->type == SQL_BIGINT || param->type == SQL_DOUBLE) {
        param_append_int32(out, sizeof bits);
        buffer_append(out, &bits, sizeof bits);
    } else if (param->type == SQL_BITS) {
        param_append_int32(out, (uint32_t)(sizeof(uint32_t) + param->bytes.size));
        param_append_int32(out, (uint32_t)(8 * param->bytes.size));
        buffer_add_bytes(out, param->bytes);
    } else if (param->type == SQL_JSONB) {
        param_append_int32(out, (uint32_t)(1 + param->bytes.size));
        buffer_add_char(out, 1); /* the version of the format, in which the rest is text */
        buffer_add_bytes(out, param->bytes);
    } else {
        param_append_int32(out, (uint32_t)param->bytes.size);
        buffer_add_bytes(out, param->bytes);
    }
}

struct bytes param_take(struct bytes *encoded)
{
    uint32_t size;
    memcpy(&size, encoded->data, sizeof size);
    size = be32toh(size);

    const struct bytes value =
        size == UINT32_MAX ? (struct bytes){0} : (struct bytes){encoded->data + sizeof size, size};
    encoded->data += sizeof size + value.size;
    encoded->size -= sizeof size + value.size;
    return value;
}

void param_append_array(struct buffer *out, enum sql_type type, size_t count)
{
    const uint32_t dimensions = 1;
    const uint32_t flags = 0;
    const uint32_t lower_bound = 1;
    const uint32_t header[] = {dimensions, flags, type, (uint32_t)count, lower_bound};
    for (size_t i = 0; i < ARRAY_LEN(header); i++)
        param_append_int32(out, header[i]);
}
