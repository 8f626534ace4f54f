/* Fields that no rule names, but whose keys look like a budget's or a secret's. */
#pragma once

#include "base/scope.h"

#include <jansson.h>

/*
 * Whether a field at any depth, or an option on a command line in the config, seems to say how long
 * to train. A default budget depends on this, so it is as frozen as the built-in ID rules.
 */
bool lookalikes_have_budget(const json_t *config);

/* `value`, with "***" for whatever may be a secret. It may change in place. `key` may be NULL. */
json_t *lookalikes_mask_secrets(struct scope *scope, const char *key, json_t *value);
