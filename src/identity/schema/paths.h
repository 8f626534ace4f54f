/* Checks and expands the paths in a profile's rules against its protobuf schema. */
#pragma once

#include "config/match/patterns.h"
#include "identity/schema/schema.h"

/* If `path` ends in the name of a oneof, adds to `patterns` a path to each member of the oneof, all
 * leading to `rule`. */
bool schema_add_members(struct scope *scope, const struct schema *schema, const struct path *path,
                        const void *rule, const struct place *place, struct patterns *patterns,
                        struct error *err);

/* Refuses a default for a field without presence, unless the default is zero. Reading drops such a
 * field when it is zero, and the rule would drop it at the default, so two different configs would
 * share an ID. */
bool schema_check_default(const struct schema *schema, const struct path *path, const json_t *value,
                          const struct place *place, struct error *err);
