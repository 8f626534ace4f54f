/* Invalidations. A row shows one from its column `id` on; that of a write also has `refusal`. */
#pragma once

#include "store/engine/job.h"

/* One row, which also has `made`. Without `ends_claims`, it refuses to end other tokens' claims. */
struct job *invalidations_make(struct scope *scope, const struct id *node, const char *reason,
                               bool ends_claims, const char *author);

struct job *invalidations_undo(struct scope *scope, const struct id *id, const char *author);
struct job *invalidations_list(struct scope *scope, struct page page);

/* A row with `counts` and `other_claims`, and then a page of what invalidating the node would
 * touch. */
struct job *invalidations_preview(struct scope *scope, const struct id *node, const char *author,
                                  struct page page);

/* One row, from its column `counts` on. */
struct job *invalidations_preview_undoing(struct scope *scope, const struct id *id);
