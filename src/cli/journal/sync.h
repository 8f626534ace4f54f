/* Syncing the journal of an offline launch, whichever launcher wrote it. */
#pragma once

#include "cli/journal/send.h"

/* The members `time`, `boot` and `uptime` of a launch that begins now. */
json_t *sync_read_clocks(struct scope *scope);

/*
 * Registers its request, and stores it as a separate attempt. The file stays, for later offline
 * launches. `receipt` is NULL if this service has had all of it before.
 */
bool sync_offline(struct client *client, struct scope *scope, const struct journal *journal,
                  const struct journal_content *content, bool trusts_clock, json_t **receipt,
                  struct error *err);
