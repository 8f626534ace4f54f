/* Finds credentials in data that has been stored before, here or in another registry.
 *
 * An import refuses what no release would have stored. Anything that has been through the secrets
 * rules must pass, or a genuine export could not be imported. An error names the place, and never
 * quotes the value.
 *
 * What only today's rules find is cleaned instead: a suspect, which the first release stored in
 * clear, or a field for which a profile has gained a rule since. */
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

/* What a cleaning has found. */
struct leaks {
    json_t *texts;    /* an object with each secret as a key */
    json_t *pointers; /* an array of where they were */
};

/* Gives the node a new config and `taken` if they hold anything. It keeps its ID. `found` may be
 * NULL in both of these. */
void leaks_clean_node(struct scope *scope, const struct catalog *catalog, struct node *node,
                      struct leaks *found);

/* Digests the suspects in a record's notes, reasons and such, in place. */
void leaks_clean_prose(const struct catalog *catalog, json_t *record, struct leaks *found);
