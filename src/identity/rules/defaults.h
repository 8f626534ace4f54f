/* Declared defaults, put back into a config that they were taken from. */
#pragma once

#include "identity/profile/ruleset.h"

/*
 * A copy with each default that is absent, or `config` itself if the list is empty. NULL if
 * wildcards would make that far more work than any real config needs.
 */
const json_t *defaults_put_back(struct scope *scope, const struct rule_list *defaults,
                                const json_t *config);
