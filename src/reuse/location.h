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

/* Whether a location is that directory, or lies below it. */
bool location_lies_in(const char *location, const char *directory);

/* The same for any of the keys of `directories`, which have no slash at their end. */
bool location_lies_in_any(const char *location, const json_t *directories);
