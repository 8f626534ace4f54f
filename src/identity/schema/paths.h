/* What a schema means for the paths of other rules. */
#pragma once

#include "config/match/patterns.h"
#include "identity/schema/schema.h"

/* If `path` ends in the name of a oneof, adds a path to each of its members, for `rule`. */
bool schema_add_members(struct scope *scope, const struct schema *schema, const struct path *path,
                        const void *rule, const struct place *place, struct patterns *patterns,
                        struct error *err);

/* Refuses a default for a field whose zero is already left out: the two would share an ID. */
bool schema_check_default(const struct schema *schema, const struct path *path, const json_t *value,
                          const struct place *place, struct error *err);
