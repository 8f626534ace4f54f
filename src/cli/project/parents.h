/*
 * What a job has used of a checkpoint that is its parent. The parent's ID does not fix that, since
 * files may be added to a checkpoint, deleted from it, or edited.
 *
 * A checkpoint lies elsewhere for each launcher, and a command may not know where. So as in
 * wording.h, the name has what the job saw, and the digest says only whether that still holds:
 * `parent:ID/best.pt (DIGEST)`, or `parent:ID/ (DIGEST)` for a listing.
 */
#pragma once

#include "cli/project/project.h"

/* The name for a path, with its links resolved, as it is now. NULL if it lies in no parent. */
const char *parents_name_of(struct scope *scope, const struct project *project, const char *path,
                            bool is_listing);

/* For a job that cannot be seen, adds each parent as one input. */
void parents_add_whole(const struct project *project, json_t *inputs);

/* The digest of parent:REST. */
const char *parents_digest(const struct project *project, const char *rest);
