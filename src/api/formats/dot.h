/* Lineage in Graphviz's language. */
#pragma once

#include "base/scope.h"

/*
 * A graph of an array of nodes, as lists show them. A parent that is not among them is
 * drawn by its ID alone. `subject`, which may be NULL, is one more node, and stands out.
 */
const char *dot_of(struct scope *scope, const json_t *nodes, const json_t *subject);
