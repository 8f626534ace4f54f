/* One attempt of `expid run` at a run or a stage, as the service sees it: claimed, kept, ended. */
#pragma once

#include "base/clock.h"
#include "cli/journal/send.h"
#include "cli/launch/asked.h"
#include "cli/launch/check.h"
#include "cli/watcher/plan.h"

struct attempt {
    /* The caller sets these. */
    struct scope *scope;
    struct client *client;
    const char *node;
    bool is_stage;
    bool needs_result; /* so its end must wait for the service, which alone knows the result */
    json_t *terms;     /* of the claim: holder, ttl, budget_free and decay */
    json_t *question;  /* what would serve: layout, exact and lossy */

    struct asked asked;
    json_t *first; /* the verdict that came with the registration, until attempt_begin takes it */
    json_t *next;
    const char *claim;        /* NULL if there is nothing to do */
    struct timestamp expires; /* of the claim, after the last heartbeat */
    struct journal journal;
    const char *separate; /* the attempt that the journal became, if the claim was lost meanwhile */
    bool is_cut_off;      /* the last heartbeat or look-up met with an outage */
    bool has_waited;
    const json_t
        *latest;      /* its last checkpoint that is no result, once attempt_find_result knows */
    json_t *recorded; /* the ID of each checkpoint that attempt_scan recorded, by path */
};

/* Registers an experiment, and asks for its run in the same call unless a stage has been begun. */
bool attempt_register(struct attempt *attempt, const struct watch_plan *plan, json_t *request,
                      json_t **reply, struct error *err);

/*
 * Claims the node or finds it done, passing over the results that we cannot read. ERROR_CONFLICT if
 * another still holds it at `deadline`, on clock_now.
 */
bool attempt_begin(struct attempt *attempt, const struct watch_plan *plan, double deadline,
                   struct error *err);

/*
 * Deals with a reply that says to wait: fails at the deadline, and otherwise says who is awaited,
 * once for each holder. `wait` is set to how long the next question may be held back.
 */
bool attempt_wait(struct scope *scope, const json_t *next, double deadline, const char **awaited,
                  double *wait, struct error *err);

/*
 * Whether the job may follow this checkpoint with a final one, as after averaging its weights. It
 * is then the result only of an attempt that finished with it.
 */
bool attempt_may_go_on(const struct watch_plan *plan, const json_t *checkpoint);

/* The checkpoint or output that the service offers, or NULL. */
json_t *attempt_offer(const struct attempt *attempt);

/* Seconds between heartbeats. */
double attempt_interval(const struct attempt *attempt);

/* Whether writes are going into the journal, so that the service is not worth a call. */
bool attempt_is_behind(const struct attempt *attempt);

/*
 * None of the calls below waits for a service that is away: a write then goes into the journal,
 * which the next heartbeat that succeeds sends.
 *
 * In all of them, ERROR_CONFLICT means that the claim is lost. `inputs` complete the results
 * that were recorded without any, so they must have been gathered since the last heartbeat.
 * They may be NULL.
 */
bool attempt_heartbeat(struct attempt *attempt, const json_t *inputs, struct error *err);

/* Runs slow work, which must not use the client, in a thread, and heartbeats until it ends. */
void attempt_keep_during(struct attempt *attempt, void *(*work)(void *), void *context);

/* Records the Trainer's checkpoints that have become whole in `directory`, and those that went. */
bool attempt_scan(struct attempt *attempt, const struct project *project, const char *directory,
                  struct error *err);

/* Sets `result` to the result that the job has recorded for itself, or to NULL. During an outage
 * that cannot be told, and `is_cut_off` is set. */
bool attempt_find_result(struct attempt *attempt, json_t **result, struct error *err);

/* Records a checkpoint or an output under the claim. A fallback counts only if the attempt has no
 * result, which the service decides when it gets the journal. */
bool attempt_record(struct attempt *attempt, struct scope *scope, json_t *facts, bool is_fallback,
                    json_t **result, struct error *err);

/* Ends it, and leaves the outcome to the service. */
bool attempt_end(struct attempt *attempt, const json_t *inputs, struct error *err);

/* Ends it as failed. It only warns. */
void attempt_fail(struct attempt *attempt, const json_t *inputs, const char *detail);
