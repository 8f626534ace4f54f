/* Claims. A row shows one from its column `id` on; that of a write also has `refusal`. */
#pragma once

#include "store/engine/job.h"
#include "store/queries/target.h"

struct claim_terms {
    const char *holder;
    double ttl;
};

/* Refused as stale unless the subject still has that state_version. The target must outlive the
 * job. */
struct job *claims_take(struct scope *scope, const struct target *target, struct claim_terms terms,
                        const struct id *from, int64_t state_version, const char *author);

/* These two give no row for an unknown claim. `ttl` is NaN to keep the claim's own. */
struct job *claims_extend(struct scope *scope, const struct id *id, double ttl);
struct job *claims_end(struct scope *scope, const struct id *id, const char *outcome,
                       const char *detail, const char *author);

struct job *claims_get(struct scope *scope, const struct id *id);

/* `subject` and `node` may be NULL. */
struct job *claims_list(struct scope *scope, const struct id *subject, const struct id *node,
                        bool only_live, struct page page);
