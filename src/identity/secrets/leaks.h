/* Checks imported data for credentials.
 *
 * expid never stores a credential. Registration ensures that by removing them, but an imported node
 * cannot be changed without changing its ID, so it is refused instead. Anything that has been
 * through the secrets rules must pass, or a genuine export could not be imported. An error names
 * the place, and never quotes the value. */
#pragma once

#include "config/place.h"
#include "identity/node.h"
#include "identity/profile/catalog.h"

/* Checks `config` and `taken`, of a node that has passed shape_check. */
bool leaks_check_node(const struct catalog *catalog, const struct node *node, struct error *err);

/* Checks any other object by the default profile's rules. Skips the members in `exempt`, a list
 * ended by NULL. */
bool leaks_check_record(const struct catalog *catalog, json_t *record, const char *const *exempt,
                        struct error *err);
