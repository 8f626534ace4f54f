/* Whether a node that comes from outside is one that expid could have made. */
#pragma once

#include "identity/node.h"
#include "identity/profile/catalog.h"

/*
 * Checks the kind, the rules and the parents, and the config of a run or a checkpoint. Sets
 * `own_role` to the role of the stage above the node, which is also that stage's kind. It is NULL
 * for a corpus, and for a kind that is not expid's own.
 */
bool shape_check(const struct catalog *catalog, const struct node *node, const char **own_role,
                 struct error *err);
