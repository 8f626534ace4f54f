/* A budget at a field that the request names, in place of those that the profile knows. */
#pragma once

#include "identity/rules/pass.h"

/* The model's own field that holds the name, as in "optim.n_epoch:epochs". */
#define BUDGET_KEY "<budget>"

/* Checks the request's `budget_field`, and notes it in the config. */
bool named_budget_prepare(struct pass *pass, const char *name, json_t *warnings, struct error *err);

/* Takes the budget that the config names. False if it names none. */
bool named_budget_take(struct pass *pass);

/* The dotted name of the field that is likeliest to be the budget, or NULL. */
const char *named_budget_suggest(struct scope *scope, const json_t *config);
