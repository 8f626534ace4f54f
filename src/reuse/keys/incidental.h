/* The built-in equivalences: fields that count in a model's ID, but cannot affect its weights. */
#pragma once

#include "identity/profile/catalog.h"

/*
 * The config without the fields that its profile lists as `incidental`. A field stays if a value
 * that counts refers to it. Gives `config` itself if nothing is left out, and never changes it.
 */
json_t *incidental_drop(struct scope *scope, const struct profile *profile, json_t *config);
