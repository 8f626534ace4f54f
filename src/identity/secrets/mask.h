/* Masks credentials inside a string: a URL's user and password, the value in `secret_name=value`,
 * and tokens with a known prefix. Takes linear time. */
#pragma once

#include "identity/profile/ruleset.h"

/* A number or a boolean is a setting and never a secret, whatever its field is called. */
static inline bool may_be_secret(const json_t *value)
{
    return !json_is_number(value) && !json_is_boolean(value);
}

/* Returns `text` masked by a list of secrets rules, as a copy in the scope; or `text` itself if
 * there is nothing to mask. */
struct bytes mask_text(struct scope *scope, const struct rule_list *secrets, struct bytes text);

/* In a URL, what lies between `://` and the path. `text` begins after the `://`. */
struct bytes url_authority(struct bytes text);
