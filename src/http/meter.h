/* How many requests each route has had, and how long they took. Thread-safe, and free of locks. */
#pragma once

#include "base/histogram.h"
#include "http/route.h"

enum {
    METER_MAX_ROUTES = 256,
    METER_STATUS_CLASSES = 6,
};

struct route_meter {
    _Atomic(const struct route *) route;                /* NULL while the slot is free */
    atomic_uint_fast64_t replies[METER_STATUS_CLASSES]; /* by the first digit; 0 if abandoned */
    atomic_uint_fast64_t suspensions;
    struct histogram microseconds;
};

/* A zeroed meter is empty. */
struct meter {
    struct route_meter routes[METER_MAX_ROUTES];
};

extern const struct buckets meter_buckets;

/* `route` is NULL if the request had none, and `status` 0 if it got no reply. */
void meter_observe(struct meter *meter, const struct route *route, unsigned status, double seconds);

void meter_count_suspension(struct meter *meter, const struct route *route);

/* The meter of the server that took the request. */
const struct meter *request_meter(const struct request *req);
