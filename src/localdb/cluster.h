/* A private PostgreSQL in a data directory, reached only by its owner through a Unix socket. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct cluster;

/*
 * Makes the cluster if there is none, starts it and waits until it answers. It is started again
 * whenever it dies, and stopped when the scope closes. A pending SIGTERM, SIGINT or SIGHUP
 * ends the wait.
 */
bool cluster_start(struct scope *scope, const char *data_dir, struct cluster **cluster,
                   struct error *err);

/* The libpq connection string. */
const char *cluster_database(const struct cluster *cluster);

/*
 * Points this process's PG* variables at the cluster, and PATH at its version's programs. If no
 * server is running on it, PostgreSQL runs until the scope closes. With `is_new` the cluster must
 * not exist yet; without, it must.
 */
bool cluster_visit(struct scope *scope, const char *data_dir, bool is_new, struct error *err);
