/* The hosts among which a connection looks for the primary. */
#pragma once

#include "base/scope.h"

struct pg_conn;

/* libpq's `host`, `hostaddr` and `port`: each a list with commas, or one value for all, or NULL. */
struct hosts {
    const char *names;
    const char *addresses;
    const char *ports;
    size_t count;
};

/* The hosts of a connection, from its URL or the environment, with the first moved to the end. */
struct hosts hosts_rotated(struct scope *scope, struct pg_conn *connection);
