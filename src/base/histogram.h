/* Counts of whole numbers by their size. Zeroed, a histogram is empty. Thread-safe. */
#pragma once

#include "base/common.h"

#include <stdatomic.h>

enum {
    HISTOGRAM_BUCKETS = 16
};

struct buckets {
    uint64_t most[HISTOGRAM_BUCKETS]; /* rising, and then 0 for the bucket that takes the rest */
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
