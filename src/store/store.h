/*
 * The registry in PostgreSQL. No caller blocks on it: each submits a job, and is woken when it is
 * done.
 */
#pragma once

#include "base/histogram.h"
#include "store/engine/job.h"
#include "store/engine/settings.h"

struct store;

/* Migrates the database and starts the threads. store_stop must come before the scope closes. */
bool store_open(struct scope *scope, const char *database, struct store **store, struct error *err);

/* The job is finished exactly once, perhaps before this returns. Thread-safe, as are the rest. */
void store_submit(struct store *store, struct job *job);

/*
 * Fails, as ERROR_UNAVAILABLE, unless this server has worked with the database in the last two
 * seconds.
 */
bool store_is_answering(struct store *store, struct error *err);

/* The current settings, which last as long as the scope. */
const struct settings *store_settings(struct store *store, struct scope *scope);

/* How a pool is doing. */
struct pool_state {
    const char *name;
    size_t workers;
    size_t busy;
    size_t waiting; /* jobs */
    size_t max_waiting;
    uint64_t refused;      /* jobs, because the queue was full */
    uint64_t microseconds; /* that its workers have been busy */
    const struct histogram *batch_sizes;
};

extern const struct buckets store_batch_buckets;

struct pool_state store_pool(struct store *store, enum pool pool);

/* Ends every watch soon, so that requests can finish. */
void store_hurry(struct store *store);

/* Fails the jobs that are not done, and any later ones. */
void store_stop(struct store *store);
