/* Runs a ruleset over one config, in place. docs/reference/ids.md says exactly what each rule does.
 *
 * What these rules leave is hashed, so a change to any of them changes IDs that users have stored.
 * Change one only where it gives two trainings one ID or stores a secret, and only for the configs
 * that it gets wrong. */
#pragma once

#include "identity/rules/pass.h"
#include "identity/rules/references.h"

/* The first rule, which comes before anything is read from the config. It sets the `has_` flags. */
void rules_hide_secrets(struct pass *pass);

/* All the other rules, in their order. */
void rules_normalize(struct pass *pass);

/* Single steps of rules_normalize. */
void rules_take_budget(struct pass *pass);
bool rules_clear(struct pass *pass); /* false if a reference stopped it */
void rules_mark_fractions(struct pass *pass);

/* Moves the fields that only the encoder reads to another pass, with what was taken from them. */
struct pass rules_split_encoder(struct pass *pass);

/* Refuses a string whose value lies outside the config: a reference, or a placeholder. */
bool rules_check_resolved(const struct pass *pass, const struct elsewhere *elsewhere,
                          struct error *err);
