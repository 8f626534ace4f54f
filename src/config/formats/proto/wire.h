/* Protobuf's binary encoding, without a schema. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

struct wire_field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;     /* unless the type is WIRE_BYTES */
    struct bytes bytes; /* empty unless it is */
};

/* Takes one field from the front of `rest`. Groups are refused. */
bool wire_take(struct bytes *rest, struct wire_field *field, struct error *err);

/* The same for a value with no tag before it, of the type that `field` already has. */
bool wire_take_value(struct bytes *rest, struct wire_field *field, struct error *err);

/* wire_take without an error, for bytes that are checked elsewhere. Returns false at their end, and
 * at a fault. */
bool wire_next(struct bytes *rest, struct wire_field *field);

/* The first field with that number. If there is none, the result has the number 0 and an empty
 * value. */
struct wire_field wire_find(struct bytes message, uint32_t number);

void wire_put(struct buffer *out, const struct wire_field *field);
void wire_put_value(struct buffer *out, const struct wire_field *field);

/* What is appended between these two calls is the content of one field of type WIRE_BYTES. */
size_t wire_begin(struct buffer *out, uint32_t number);
void wire_end(struct buffer *out, size_t begun);

static inline void wire_put_bytes(struct buffer *out, uint32_t number, struct bytes bytes)
{
    wire_put(out, &(struct wire_field){number, WIRE_BYTES, .bytes = bytes});
}
