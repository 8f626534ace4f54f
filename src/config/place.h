/* Where a value stands in a document. A walk keeps the chain on its stack; the root is NULL. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct place {
    const struct place *parent;
    const char *key; /* NULL for an element of an array */
    size_t index;
};

/* These last until the end of the enclosing block. */
#define PLACE_KEY(above, name) (&(const struct place){.parent = (above), .key = (name)})
#define PLACE_INDEX(above, at) (&(const struct place){.parent = (above), .index = (at)})

/* The place as a JSON Pointer (RFC 6901). */
void place_append(struct buffer *out, const struct place *place);
const char *place_pointer(struct scope *scope, const struct place *place);

/* Points the error at `place`: sets its pointer, and prefixes its message with that. Returns
 * false. */
bool place_blame(struct error *err, const struct place *place);

/* Refuses the input at `place`: "/model/lr: must be a number". Returns false. */
#define error_at(err, place, ...)                                                                  \
    error_failed(error_set(err, ERROR_INPUT, __VA_ARGS__) || place_blame(err, place))
