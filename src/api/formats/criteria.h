/* Translates a search's conditions into `asked`, a JSON object with the members of the SQL type
 * `search`. An array member is added only when it gets an element, because SQL treats an empty
 * array differently from an absent one. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* Adds a condition such as `training.lr<1e-3`, for nodes of a kind, which may be NULL. */
bool criteria_add_condition(json_t *asked, const char *kind, const char *text, struct error *err);

/* Whether a condition would test a metric in a search for checkpoints. */
bool criteria_is_on_metric(const char *text);

/* Whether a condition would test the budget in a search for runs or checkpoints. */
bool criteria_is_on_budget(const char *text);

/* Sets the member `name` to a date, or an RFC 3339 time. */
bool criteria_set_time(json_t *asked, const char *name, const char *text, struct error *err);
