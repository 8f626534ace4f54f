/* Credentials inside a string. In linear time. */
#pragma once

#include "identity/profile/ruleset.h"

/* Under a secret's name, a number or a boolean is a setting. */
static inline bool may_be_secret(const json_t *value)
{
    return !json_is_number(value) && !json_is_boolean(value);
}

/* `text` masked by a list of secrets rules; `text` itself if there is nothing to mask. */
struct bytes mask_text(struct scope *scope, const struct rule_list *secrets, struct bytes text);

/* In a URL, what lies between `://` and the path. `text` begins after the `://`. */
struct bytes url_authority(struct bytes text);
