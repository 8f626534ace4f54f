/* Claims. A row shows one from its column `id` on; that of a write also has `refusal`. */
#pragma once

#include "reuse/fit.h"
#include "store/engine/job.h"
#include "store/queries/target.h"

struct claim_terms {
    const char *holder;
    double ttl;
    /* The rest is passed on to the results that are recorded under the claim. */
    struct declaration declaration;
    bool reports_inputs;
    enum fidelity fidelity;
    const struct input_set *inputs; /* of `from`, as they were judged; may be NULL */

    int64_t key_revision; /* of the facts; under any other the claim is refused as stale */
    bool is_reuse;        /* which is counted if the claim is granted */
    double saved;         /* of the budget, by that; may be NAN */
};

/*
 * Refused as stale unless the subject still has that state_version. The target must outlive the
 * job.
 */
struct job *claims_take(struct scope *scope, const struct target *target, struct claim_terms terms,
                        const struct id *from, int64_t state_version, const char *author);

/* A heartbeat, or the end of a claim. Pointers may be NULL. */
struct claim_update {
    bool is_ending;
    double ttl;          /* NaN to keep the claim's own */
    const char *outcome; /* NULL to have its results decide */
    const char *detail;
    const json_t *inputs; /* for its pending results */
    double as_of;         /* the expiry, in Unix time, that it had when those were gathered; or 0 */
};

/* Gives no row for an unknown claim. */
struct job *claims_update(struct scope *scope, const struct id *id,
                          const struct claim_update *update, const char *author);

struct job *claims_get(struct scope *scope, const struct id *id);

/* Each pointer may be NULL. `state` is "running", "expired" or an outcome. */
struct claim_filter {
    const struct id *subject;
    const struct id *node;
    const char *state;
    bool newest_first;
};

struct job *claims_list(struct scope *scope, const struct claim_filter *filter, struct page page);

/* Stores an attempt that has ended, as sql/code/098_past_attempts.sql takes it. Gives its row. */
struct job *claims_add_past(struct scope *scope, const struct target *run, const json_t *attempt,
                            const char *author);
