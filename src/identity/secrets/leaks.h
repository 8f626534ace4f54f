/*
 * Finds credentials in what claims to have been through the secrets rules, as an export does.
 * Whatever has been through them passes. An error names the place, and never quotes the value.
 */
#pragma once

#include "config/place.h"
#include "identity/node.h"
#include "identity/profile/catalog.h"

/* Checks `config` and `taken`, of a node that has passed shape_check. */
bool leaks_check_node(const struct catalog *catalog, const struct node *node, struct error *err);

/* Checks any other object by `default`, but for the members in `exempt`, which ends with NULL. */
bool leaks_check_record(const struct catalog *catalog, json_t *record, const char *const *exempt,
                        struct error *err);
