/* Applies the schema rule to a request, before anything else looks at it. */
#pragma once

#include "identity/profile/catalog.h"

/* A config given as a string is short for {"@message": STRING}. Any other members of such an object
 * override the fields that the string holds. */
#define SCHEMA_MESSAGE "@message"

/* The fields that `expid run` adds to a model's config, ended by NULL. They are allowed even if the
 * schema lacks them. */
extern const char *const schema_launcher_fields[];

/* Rewrites each config that is a string as {"@message": STRING}, so that fields can be merged into
 * it. */
void schema_box_strings(json_t *request);

/* Reads each config of an experiment's or a node's request through its schema, and replaces it with
 * the resulting tree. Only the request's top-level object is changed. Faults that have nothing to
 * do with the schema are left for identification to refuse. */
bool schema_apply(struct scope *scope, const struct profile *profile, json_t *request,
                  struct error *err);

/* A model's file may also wrap configs of other kinds, such as a sampler. Returns those, keyed by
 * kind. The scope owns the result. */
json_t *schema_companions(struct scope *scope, const struct profile *profile, const json_t *file);
