/* Where a result lies. */
#pragma once

#include "config/place.h"
#include "identity/profile/catalog.h"

/*
 * Spells a uri so that two for one place are equal. Refuses a relative path, which means another
 * place to each reader, and a uri that carries a credential.
 */
bool location_of(struct scope *scope, const struct profile *profile, const char *uri,
                 const struct place *place, const char **location, struct error *err);
