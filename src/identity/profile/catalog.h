/* A set of profiles, compiled: the built-in ones and a team's. Threads may share it once open. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

#define DEFAULT_PROFILE "default"
#define PROFILE_MAX_TEXT MIB /* in canonical form */

struct catalog;
struct profile;

/*
 * `documents` holds the team's profiles by name, and may be NULL. One of them hides a built-in
 * profile of its name that a later release has added. An error's pointer leads into
 * the document at fault. The scope owns the catalog.
 */
bool catalog_open(struct scope *scope, const json_t *documents, const struct catalog **catalog,
                  struct error *err);

/* NULL if there is none of that name. */
const struct profile *catalog_find(const struct catalog *catalog, const char *name);

/* The same, but ERROR_NOT_FOUND says which profiles there are. */
bool catalog_require(const struct catalog *catalog, const char *name,
                     const struct profile **profile, struct error *err);

/* Each profile in order of name, and then NULL. */
const struct profile *catalog_nth(const struct catalog *catalog, size_t index);

/* An array of the names of all the built-in profiles. */
json_t *catalog_built_in_names(struct scope *scope);

/* Whether the profile of that name is a team's, though there is a built-in one. */
bool catalog_hides_built_in(const struct catalog *catalog, const char *name);

const char *profile_name(const struct profile *profile);
const json_t *profile_document(const struct profile *profile);
bool profile_is_built_in(const struct profile *profile);

/* Whether `profile` is the one of that name, or comes to it along `extends`. */
bool profile_extends(const struct profile *profile, const char *name);
