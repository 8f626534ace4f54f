/* Whether a node that comes from outside is one that expid could have made. */
#pragma once

#include "identity/node.h"
#include "identity/profile/catalog.h"

/*
 * Checks the kind, the rules and the parents, and the config of a run or a checkpoint. Gives the
 * role of the stage above it, which is also that stage's kind, or NULL if it is on no chain.
 */
bool shape_check(const struct catalog *catalog, const struct node *node, const char **own_role,
                 struct error *err);
