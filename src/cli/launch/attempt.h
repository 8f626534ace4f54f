/* One attempt of `expid run` at a run, as the service sees it: claimed, kept alive, and ended. */
#pragma once

#include "cli/remote/client.h"

struct attempt {
    /* The caller sets these. */
    struct scope *scope;
    struct client *client;
    json_t *terms;      /* {"holder", "ttl"} */
    const char *layout; /* may be NULL */
    json_t *experiment; /* the reply to its registration */

    json_t *next;
    const char *claim; /* NULL if the run is done */
    bool has_waited;
    json_t *recorded; /* the ID of each checkpoint that attempt_watch recorded, by path */
};

/*
 * Claims the run or finds it done, passing over local checkpoints that are gone. ERROR_CONFLICT if
 * another still holds it after `patience` seconds.
 */
bool attempt_begin(struct attempt *attempt, double patience, struct error *err);

/* Seconds between heartbeats. */
double attempt_interval(const struct attempt *attempt);

/* In these three, ERROR_CONFLICT means that the claim is lost. */
bool attempt_heartbeat(struct attempt *attempt, struct error *err);

/* Records the Trainer's checkpoints that have become whole in `directory`, and those that went. */
bool attempt_watch(struct attempt *attempt, const char *directory, struct error *err);

/*
 * Ends it as a success. Unless the run is done already, `directory` is recorded as its result; if
 * that holds nothing, the attempt ends as failed instead.
 */
bool attempt_finish(struct attempt *attempt, const char *directory, bool is_resumable,
                    struct error *err);

/* Ends it as failed. If the service cannot be told, the claim expires by itself. */
void attempt_fail(struct attempt *attempt, const char *detail);
