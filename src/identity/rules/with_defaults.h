/* Stored configs with their profile's defaults put back, which is how searches see them. */
#pragma once

#include "identity/node.h"
#include "identity/profile/catalog.h"

/* `profile` is the node's `rules`. The result may be the node's own config. */
const json_t *config_with_defaults(struct scope *scope, const struct profile *profile,
                                   const struct node *node);

/* The same by the catalog's profile. One that it lacks gives no defaults. */
const json_t *config_by_catalog(struct scope *scope, const struct catalog *catalog,
                                const struct node *node);

/* For each profile's name, a string that changes whenever its defaults do. */
json_t *defaults_hashes(struct scope *scope, const struct catalog *catalog);
