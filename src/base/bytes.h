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

/* Drops `prefix` from the front of `bytes`, if it is there. */
static inline bool bytes_skip(struct bytes *bytes, const char *prefix)
{
    const size_t size = strlen(prefix);
    if (bytes->size < size || memcmp(bytes->data, prefix, size) != 0)
        return false;
    *bytes = (struct bytes){bytes->data + size, bytes->size - size};
    return true;
}
