/*
 * From what a user asks of a search to the members of SQL's type `search`. Each array is made when
 * first needed, since to SQL an empty one differs from none.
 */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* Adds a condition such as `training.lr<1e-3`, for nodes of a kind, which may be NULL. */
bool criteria_add_condition(json_t *asked, const char *kind, const char *text, struct error *err);

/* Whether a condition is on a metric, if the search is for checkpoints. */
bool criteria_is_on_metric(const char *text);

/* Whether it is on a budget, if the search is for runs or checkpoints. */
bool criteria_is_on_budget(const char *text);

/* Sets the member `name` to a date, or an RFC 3339 time. */
bool criteria_set_time(json_t *asked, const char *name, const char *text, struct error *err);
