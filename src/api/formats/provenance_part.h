/*
 * The parts of an attempt's provenance, which docs/reference/formats.md lists. Whatever is stored
 * has been through both functions here, so its readers can count on its shape, and it has no
 * credential that the secrets rules know.
 */
#pragma once

#include "config/place.h"
#include "identity/profile/catalog.h"

#define PART_MAX_SIZE (2 * MIB) /* as JSON */

/* Refuses an unknown name, or a value of another shape. A tracker is checked by itself. */
bool part_check(const char *name, const json_t *value, const struct place *place,
                struct error *err);

/* A copy of a checked part without its secrets. `kind` is that of the attempt's model or stage. */
json_t *part_scrub(struct scope *scope, const struct profile *profile, const char *kind,
                   const char *name, const json_t *value);

/* Checks the text of a part in an export. It cannot be scrubbed, as that would change its ID. */
bool part_check_exported(const struct catalog *catalog, const char *name, struct bytes text,
                         struct error *err);

/* The text to store, which is the same for equal parts. */
bool part_print(struct scope *scope, const char *name, const json_t *value,
                const struct place *place, const char **text, struct error *err);
