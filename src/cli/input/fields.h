/* From options to the members of a request's body. */
#pragma once

#include "cli/command.h"

/* Sets a member of `body` for each option that has a field type, and was given. */
bool fields_read(const struct invocation *call, json_t *body, struct error *err);

/* Sets a member to `text`. Fails if that is not UTF-8. */
bool fields_set_text(json_t *object, const char *name, const char *text, struct error *err);

/* Adds SCHEME:VALUE to an object of fingerprints. */
bool fields_add_fingerprint(json_t *fingerprints, const char *text, struct error *err);
