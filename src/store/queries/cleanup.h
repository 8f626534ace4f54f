/* What can be deleted, and what has been. */
#pragma once

#include "identity/profile/catalog.h"
#include "store/engine/job.h"

/*
 * A row with `count`, `total` and `unsized`, and then a page of items from the column `id` on.
 * With an `owner`, only that token's records are listed. It and `under` may be NULL. Both, and the
 * catalog, must outlive the job.
 */
struct job *cleanup_plan(struct scope *scope, const struct catalog *catalog, const struct id *under,
                         const char *owner, struct page page);

/* One row, with `refusal`, `count` and `bytes`. The IDs lie end to end. */
struct job *cleanup_confirm(struct scope *scope, struct bytes ids, const char *author);
