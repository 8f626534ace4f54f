/*
 * What equivalences change about the inputs that a result needs.
 *
 * They add some. New code may read files that the old code did not, and the old results do not list
 * those. So a result of other code also needs the project's other files to be as they were at the
 * declaration. Without this, an edit to a file that only the new code reads would be a false hit.
 * Once the asker's code has recorded inputs, it is known which of those files matter.
 *
 * And they forgive some: an input that has been edited as declared counts as unchanged.
 */
#pragma once

#include "reuse/checkpoint.h"
#include "reuse/keys/equivalence.h"

struct conditions {
    struct scope *scope;
    const struct equivalences *all;
    const json_t *given; /* the inputs of the question; may be NULL */
    json_t *made;        /* private: the sets made so far, which a whole sweep may share */
};

/*
 * Gives each checkpoint the inputs that it needs in order to serve `asker`, compared with the
 * question's. `reads` has, as keys, the names that the asker's code has recorded; or it is NULL.
 */
void conditions_apply(struct conditions *conditions, const struct peer *asker, const json_t *reads,
                      struct checkpoint *checkpoints, size_t count);

/* Marks, for each equivalence, whether it is needed for `peer` to stand in for its asker. */
void conditions_mark_used(const struct equivalences *all, const struct peer *peer, bool *is_used);
