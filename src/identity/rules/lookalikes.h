/* Fields that no rule names, but that look like a budget, a secret or a placeholder. */
#pragma once

#include "base/scope.h"

/*
 * Whether a field at any depth, or an option on a command line in the config, seems to say how long
 * to train. A default budget depends on this, so it is as frozen as the built-in ID rules.
 */
bool lookalikes_have_budget(const json_t *config);

/* Whether the key is a unit with only words of measure around it, as `num_train_epochs` is and
 * `warmup_epochs` is not. */
bool lookalikes_is_budget_key(const char *key);

/* Whether a field's name and type suggest a secret, as with a string under `wandb.key`. */
bool lookalikes_may_be_secret(const char *key, const json_t *value);

/* `value`, with "***" for whatever may be a secret. It may change in place. `key` may be NULL. */
json_t *lookalikes_mask_secrets(struct scope *scope, const char *key, json_t *value);

/* Transformers' to_dict() writes "<EOS_TOKEN>" for any `eos_token`. `key` may be NULL. */
bool lookalikes_is_placeholder(const char *key, struct bytes text);

/* Whether `object` may come from that to_dict(). Elsewhere such a text can be a real token. */
bool lookalikes_is_dump(const json_t *object);
