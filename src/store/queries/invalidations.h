/* Invalidations. A row shows one from its column `id` on. */
#pragma once

#include "store/engine/job.h"

/* One row, which also has `made`. */
struct job *invalidations_make(struct scope *scope, const struct id *node, const char *reason,
                               const char *author);

struct job *invalidations_undo(struct scope *scope, const struct id *id, const char *author);
struct job *invalidations_list(struct scope *scope, struct page page);

/* A row with `counts`, and then a page of what invalidating the node would touch. */
struct job *invalidations_preview(struct scope *scope, const struct id *node, struct page page);
