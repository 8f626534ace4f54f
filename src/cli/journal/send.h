/*
 * Writing under a claim without holding up the training, and sending what had to wait.
 *
 * A write gets one short try, and then goes into the journal. Once anything is in there, later
 * writes follow it without a try, since the service must see them in order.
 */
#pragma once

#include "cli/journal/journal.h"
#include "cli/remote/client.h"

enum {
    JOURNAL_PATIENCE = 3,      /* seconds for which a frozen service may hold up a write */
    JOURNAL_SEND_PATIENCE = 30 /* the same for a whole batch, when no training waits for it */
};

/* Whether the same call may yet succeed. A token that has expired can be replaced. */
bool journal_is_outage(const struct error *err);

/* A call, and the entry that stands for it. */
struct journal_write {
    const char *method;
    const char *path; /* NULL to make no try */
    const char *type;
    const char *of; /* the result that a correction is of */
    json_t *body;   /* with `claim`, if the call takes that */
};

/*
 * `reply` is the service's. If `is_kept` is set, it is instead the body, with the entry's ID, which
 * the service will know the result by.
 */
bool journal_write(struct client *client, struct scope *scope, const struct journal *journal,
                   struct journal_write write, json_t **reply, bool *is_kept, struct error *err);

/*
 * Sends entries in batches, and prints why any is refused. `launch` is NULL unless the attempt was
 * offline. `receipt` is the last reply, with the count of those as `refused`.
 */
bool journal_post(struct client *client, struct scope *scope, const struct journal *journal,
                  const json_t *launch, const json_t *entries, json_t **receipt, struct error *err);

/* Sends the journal of a claim, and deletes it. `receipt` is NULL if it held nothing. */
bool journal_send(struct client *client, struct scope *scope, const struct journal *journal,
                  json_t **receipt, struct error *err);

/* Sends what earlier attempts have left, so that a launch can resume from it. Whatever fails stays
 * for `expid sync`, which says why. */
void journal_send_leftovers(struct client *client);
