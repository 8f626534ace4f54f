/* The order of byte strings in Python and C++: as unsigned bytes, a prefix first. */
#pragma once

#include "base/bytes.h"

#include <stdlib.h>

static inline int order_bytes(struct bytes a, struct bytes b)
{
    const int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline int order_items(const void *a, const void *b)
{
    return order_bytes(*(const struct bytes *)a, *(const struct bytes *)b);
}

static inline void order_sort(struct bytes *items, size_t count)
{
    qsort(items, count, sizeof *items, order_items);
}
