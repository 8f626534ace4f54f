/* The words of the command that `expid run` wraps. Each list of them ends with NULL. */
#pragma once

#include "base/error.h"
#include "identity/budget.h"
#include "identity/profile/catalog.h"

/* The words as they count in the ID: as typed, but for their secrets. */
bool words_counted(struct scope *scope, const struct profile *profile, const char *const *words,
                   json_t **counted, struct error *err);

/* Refuses an option that overrides the run's budget: it would be done too soon, or too late. */
bool words_check_budget(const struct catalog *catalog, const struct profile *profile,
                        const char *const *words, struct budget budget, struct error *err);

/*
 * Replaces each {name} that `values`, an object of strings, has. A word such as --resume={name} is
 * left out if the value is empty.
 */
bool words_fill(struct scope *scope, const char *const *words, const json_t *values,
                const char *const **filled, struct error *err);
