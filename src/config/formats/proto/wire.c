#include "config/formats/proto/wire.h"

enum {
    LONGEST_VARINT = 10
};

static bool refuse_truncated(struct error *err)
{
    return error_set(err, ERROR_INPUT, "the data ends inside a field: truncated, or not protobuf");
}

static inline bool take_varint(struct bytes *rest, uint64_t *value, struct error *err)
{
    *value = 0;
    for (size_t i = 0; i < rest->size; i++) {
        const uint64_t byte = (unsigned char)rest->data[i];
        if (i == LONGEST_VARINT - 1 && byte > 1)
            return error_set(err, ERROR_INPUT, "a varint has more than 64 bits: not protobuf");
        *value |= (byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            bytes_take(rest, i + 1);
            return true;
        }
    }
    return refuse_truncated(err);
}

static size_t fixed_size(enum wire_type type)
{
    return type == WIRE_FIXED64 ? 8 : 4;
}

bool wire_take_value(struct bytes *rest, struct wire_field *field, struct error *err)
{
    field->value = 0;
    field->bytes = (struct bytes){"", 0};
    if (field->type == WIRE_VARINT)
        return take_varint(rest, &field->value, err);

    uint64_t size = fixed_size(field->type);
    if (field->type == WIRE_BYTES && !take_varint(rest, &size, err))
        return false;
    struct bytes content;
    if (!bytes_try_take(rest, size, &content))
        return refuse_truncated(err);

    if (field->type == WIRE_BYTES)
        field->bytes = content;
    else
        field->value = bytes_little_endian(content);
    return true;
}

bool wire_take(struct bytes *rest, struct wire_field *field, struct error *err)
{
    uint64_t tag;
    if (!take_varint(rest, &tag, err))
        return false;
    const unsigned type = tag & 7;
    if (tag < 8 || tag > UINT32_MAX || (type > WIRE_BYTES && type != WIRE_FIXED32))
        return error_set(err, ERROR_INPUT,
                         "a field has an invalid tag: not protobuf, or a group, which is not read");
    field->number = (uint32_t)(tag >> 3);
    field->type = type;
    return wire_take_value(rest, field, err);
}

bool wire_next(struct bytes *rest, struct wire_field *field)
{
    struct error unused;
    return rest->size && wire_take(rest, field, &unused);
}

struct wire_field wire_find(struct bytes message, uint32_t number)
{
    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number == number)
            return field;
    return (struct wire_field){.bytes = {"", 0}};
}

static size_t encode_varint(uint64_t value, char *bytes)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (char)(value | 0x80);
    bytes[size++] = (char)value;
    return size;
}

static void put_varint(struct buffer *out, uint64_t value)
{
    char *room = buffer_reserve(out, LONGEST_VARINT);
    out->size += encode_varint(value, room);
}

void wire_put_value(struct buffer *out, const struct wire_field *field)
{
    if (field->type == WIRE_VARINT) {
        put_varint(out, field->value);
    } else if (field->type == WIRE_BYTES) {
        put_varint(out, field->bytes.size);
        buffer_add_bytes(out, field->bytes);
    } else {
        for (size_t i = 0; i < fixed_size(field->type); i++)
            buffer_add_char(out, (char)(field->value >> (8 * i)));
    }
}

void wire_put(struct buffer *out, const struct wire_field *field)
{
    put_varint(out, (uint64_t)field->number << 3 | field->type);
    wire_put_value(out, field);
}

/* Reserves one byte for the length. wire_end moves the content if the length needs more. */
size_t wire_begin(struct buffer *out, uint32_t number)
{
    wire_put_bytes(out, number, bytes_of(""));
    return out->size;
}

void wire_end(struct buffer *out, size_t begun)
{
    char length[LONGEST_VARINT];
    const size_t size = out->size - begun;
    const size_t extra = encode_varint(size, length) - 1;
    if (extra) {
        buffer_reserve(out, extra);
        memmove(out->data + begun + extra, out->data + begun, size);
        out->size += extra;
    }
    memcpy(out->data + begun - 1, length, extra + 1);
}
