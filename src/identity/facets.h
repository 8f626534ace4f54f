/* Named parts of a model's config, each with a hash of its own. */
#pragma once

#include "identity/profile/catalog.h"

/* Each facet's name and its hash in hex, `rest` among them; NULL if the profile names no facet. */
json_t *facets_of(struct scope *scope, const struct profile *profile, const json_t *config);
