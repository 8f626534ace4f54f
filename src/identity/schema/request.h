/* Applies the schema rule to a request, before anything else looks at it. */
#pragma once

#include "identity/profile/catalog.h"

/*
 * A config that is a string is short for an object with that string as this member. Any other
 * members are laid over what the string holds.
 */
#define SCHEMA_MESSAGE "@message"

/* What `expid run` adds to a model's config, and then NULL. A message need not have these. */
extern const char *const schema_launcher_fields[];

/* Writes each such string of a request out, so that more can be merged into its config. */
void schema_box_strings(json_t *request);

/*
 * Replaces each config of an experiment's or a node's request with its tree. It changes only the
 * request's top level. What is malformed in other ways is left for identification to refuse.
 */
bool schema_apply(struct scope *scope, const struct profile *profile, json_t *request,
                  struct error *err);

/* The configs of other kinds, by kind, that are wrapped in one file with a model's. */
json_t *schema_companions(struct scope *scope, const struct profile *profile, const json_t *file);
