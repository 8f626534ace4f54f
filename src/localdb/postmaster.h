/* Keeps PostgreSQL's server running on the private cluster. */
#pragma once

#include "base/scope.h"
#include "localdb/child.h"

#define POSTMASTER_PORT "5432" /* Only part of the socket's name: no TCP port is opened. */
#define POSTMASTER_SOCKET ".s.PGSQL." POSTMASTER_PORT

enum {
    POSTMASTER_SHUTDOWN_SECONDS = 60
};

struct cluster {
    const char *data_dir;
    const char *path;
    int directory;        /* `path`, open */
    const char *database; /* the libpq connection string */
    const char *program;
    struct child_setting setting;
};

/*
 * Starts the server and waits until it answers. It is started again whenever it dies, and stopped
 * when the scope closes. The caller holds the cluster's lock.
 */
bool postmaster_start(struct scope *scope, const struct cluster *cluster, struct error *err);
