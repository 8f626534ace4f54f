/*
 * The data directory. It holds:
 *
 *   admin-token     the first token
 *   postgres/       the private cluster and its socket; postgres.new/ while that is being made
 *   postgres.lock   held by whatever runs on the cluster; has the PID of its last server
 *   postgres.log    PostgreSQL's log, and postgres.log.1 the one before
 */
#pragma once

#include "base/error.h"

#define DATADIR_TOKEN "admin-token"
#define DATADIR_LOCK "postgres.lock"

/* Creates the data directory and its parents as needed. Refuses a directory that holds other files
 * and none of ours. */
bool datadir_prepare(const char *path, struct error *err);

/* Opens a regular file that this user owns. Anything else, such as a link, is refused and `fd` is
 * -1. A new file gets mode 0600. */
bool datadir_open(const char *path, int flags, int *fd, struct error *err);

/* The number that a file begins with, or 0. The file is given open, or by name in an open
 * directory. */
long datadir_number(int fd);
long datadir_number_at(int directory, const char *name);

/* Makes a change to the directory's entries durable. */
bool datadir_sync(const char *path, struct error *err);
