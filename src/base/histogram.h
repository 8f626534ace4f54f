/* A histogram of whole numbers, for /metrics. A zeroed one is empty. Thread-safe. */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

enum {
    HISTOGRAM_BUCKETS = 16
};

struct buckets {
    /* inclusive upper bounds, rising; a 0 marks the overflow bucket */
    uint64_t most[HISTOGRAM_BUCKETS];
};

struct histogram {
    atomic_uint_fast64_t counts[HISTOGRAM_BUCKETS];
    atomic_uint_fast64_t sum;
};

static inline void histogram_observe(struct histogram *histogram, const struct buckets *buckets,
                                     uint64_t value)
{
    size_t bucket = 0;
    while (buckets->most[bucket] && value > buckets->most[bucket])
        bucket++;
    atomic_fetch_add_explicit(&histogram->counts[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&histogram->sum, value, memory_order_relaxed);
}
