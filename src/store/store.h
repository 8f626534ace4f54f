/* The registry in PostgreSQL. No caller waits for it: each hands over a job, and is woken. */
#pragma once

#include "store/job.h"
#include "store/settings.h"

struct store;

/* Migrates the database and starts the threads. store_stop must come before the scope closes. */
bool store_open(struct scope *scope, const char *database, struct store **store, struct error *err);

/* The job is finished exactly once, perhaps before this returns. Thread-safe, as are the rest. */
void store_submit(struct store *store, struct job *job);

/* Refuses, as ERROR_UNAVAILABLE, unless the database has answered within the last two seconds. */
bool store_is_answering(struct store *store, struct error *err);

/* The current settings, which last as long as the scope. */
const struct settings *store_settings(struct store *store, struct scope *scope);

/* Ends every watch soon, so that requests can finish. */
void store_hurry(struct store *store);

/* Fails the jobs that are not done, and any later ones. */
void store_stop(struct store *store);
