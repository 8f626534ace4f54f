/* Borrowed bytes with a length. They may hold NULs and need not end in one. */
#pragma once

#include "base/common.h"

#include <string.h>

struct bytes {
    const char *data;
    size_t size;
};

/* The arguments for a "%.*s". */
#define BYTES_ARGS(bytes) (int)(bytes).size, (bytes).data

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_are(struct bytes bytes, const char *text)
{
    return bytes_equal(bytes, bytes_of(text));
}

/* Removes the first `size` bytes of `rest` and returns them. There must be that many. */
static inline struct bytes bytes_take(struct bytes *rest, size_t size)
{
    const struct bytes taken = {rest->data, size};
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return taken;
}

/* The same, for a size that comes from input. Returns false if there are too few bytes. */
static inline bool bytes_try_take(struct bytes *rest, uint64_t size, struct bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = bytes_take(rest, (size_t)size);
    return true;
}

/* Up to eight bytes, as a little-endian number. */
static inline uint64_t bytes_little_endian(struct bytes bytes)
{
    uint64_t number = 0;
    while (bytes.size--)
        number = number << 8 | (unsigned char)bytes.data[bytes.size];
    return number;
}

/* Drops `prefix` from the front of `bytes`, if it is there. */
static inline bool bytes_skip(struct bytes *bytes, const char *prefix)
{
    const size_t size = strlen(prefix);
    if (bytes->size < size || memcmp(bytes->data, prefix, size) != 0)
        return false;
    bytes_take(bytes, size);
    return true;
}
