/*
 * The thread that polls the database five times a second. It keeps the settings fresh, tells
 * whether this server can work with the database, keeps it on the list of running servers, and ends
 * watches.
 */
#pragma once

#include "store/engine/job.h"
#include "store/engine/settings.h"

struct poller;

/* Polls once before it returns. Its memory lasts until the scope closes. */
bool poller_start(struct scope *scope, const struct database *database, struct poller **poller,
                  struct error *err);

/* These are thread-safe. */
void poller_watch(struct poller *poller, struct job *job);
bool poller_is_fresh(struct poller *poller, struct error *err);
const struct settings *poller_settings(struct poller *poller, struct scope *scope);

/*
 * From now on, every watch ends at the next poll, so that a stopping server can finish its
 * requests.
 */
void poller_hurry(struct poller *poller);

/* Stops the thread. Watches that are still open fail, and so does any later one. */
void poller_stop(struct poller *poller);
