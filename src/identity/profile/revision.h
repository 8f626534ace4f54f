/* What may change in a stored profile, and what a change would do to stored nodes. */
#pragma once

#include "identity/node.h"
#include "identity/profile/catalog.h"

/*
 * A kind's first rule puts the profile's name into its nodes, and so changes all their IDs. If the
 * first rules that a revision brings are only for secrets, this gives a copy of `after` in which
 * that section has `keeps_ids`. Both are documents, and `before` is NULL for a new profile.
 */
json_t *revision_keep_ids(struct scope *scope, const json_t *before, const json_t *after);

/* Refuses, as ERROR_CONFLICT and with the place, a change that needs a new name. */
bool revision_check(const struct profile *before, const struct profile *after, struct error *err);

/* Whether `after` has ID rules that `before` lacks, and whether their facets could differ. */
bool revision_adds_rules(const struct profile *before, const struct profile *after);
bool revision_changes_facets(const struct profile *before, const struct profile *after);

/*
 * Whether what was registered as `node`, whose `taken` is filled in, could get another ID, or be
 * refused, under `after`. If so, `pointer` leads to a field of its config that is affected.
 */
bool revision_touches(struct scope *scope, const struct profile *after, const struct node *node,
                      const char **pointer);

/* The config that `node` would have had under `draft`, or NULL if `draft` would refuse it. */
json_t *revision_apply(struct scope *scope, const struct profile *draft, const struct node *node);

/*
 * The whole node likewise, but not sealed, and with the parents that it has. A mapping that was
 * stored without its order is given none, and so equals no request in which the order counts.
 * Taking its sorted keys for the order would hand its results to a request that has another.
 */
const struct node *revision_redo(struct scope *scope, const struct profile *draft,
                                 const struct node *node);

/* Whether two profiles take the same budget, from the same field, out of what `model` was. */
bool revision_keeps_budget(const struct profile *before, const struct profile *after,
                           const struct node *model);
