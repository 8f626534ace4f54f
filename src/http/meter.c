#include "http/meter.h"

#include <assert.h>

const struct buckets meter_buckets = {{250, 500, 1000, 2500, 5000, 10000, 25000, 50000, 100000,
                                       250000, 1000000, 2500000, 10000000, 60000000}};

/* Finds or takes the route's slot, in a hash table keyed by its address. Routes lie in one array,
 * so they get consecutive slots and seldom collide. */
static struct route_meter *slot_of(struct meter *meter, const struct route *route)
{
    static const struct route none = {.method = "", .path = ""};
    route = route ? route : &none;
    for (size_t probe = 0;; probe++) {
        assert(probe < METER_MAX_ROUTES);
        struct route_meter *slot =
            &meter->routes[((uintptr_t)route / sizeof *route + probe) % METER_MAX_ROUTES];
        const struct route *owner = atomic_load_explicit(&slot->route, memory_order_relaxed);
        if (!owner && atomic_compare_exchange_strong(&slot->route, &owner, route))
            return slot;
        if (owner == route)
            return slot;
    }
}

void meter_observe(struct meter *meter, const struct route *route, unsigned status, double seconds)
{
    struct route_meter *slot = slot_of(meter, route);
    atomic_fetch_add_explicit(&slot->replies[status / 100], 1, memory_order_relaxed);
    histogram_observe(&slot->microseconds, &meter_buckets, (uint64_t)(seconds * 1e6));
}

void meter_count_suspension(struct meter *meter, const struct route *route)
{
    atomic_fetch_add_explicit(&slot_of(meter, route)->suspensions, 1, memory_order_relaxed);
}
