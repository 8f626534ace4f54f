/* Translates a search's conditions into `asked`, a JSON object with the members of the SQL type
 * `search`. An array member is added only when it gets an element, because SQL treats an empty
 * array differently from an absent one. */
#pragma once

#include "base/error.h"
#include "store/search/terms.h"

/* Appends to a JSON array each condition of a line such as `lr<1e-3 and seed=1`. */
bool criteria_split(json_t *conditions, const char *line, struct error *err);

/* A condition's field as it was typed. */
struct bytes criteria_field(const char *text);

/* The same condition on another field. */
const char *criteria_with_field(struct scope *scope, const char *text, const char *field);

/* A field's dotted name, given that or its JSON Pointer. */
const char *criteria_dotted(struct scope *scope, const char *field);

/* Whether the nodes of a kind have metrics: a checkpoint its own, and a stage those of its output.
 */
bool criteria_has_metrics(const char *kind);

/* Adds a condition such as `training.lr<1e-3`, for nodes of a kind, which may be NULL. */
bool criteria_add_condition(json_t *asked, const char *kind, const char *text, struct error *err);

/* These add a condition whose field is known to be `name`, whatever the text calls it: one of the
 * index's, or a metric, whose test goes into the array `member`. */
bool criteria_add_on_field(json_t *asked, enum subject subject, const char *name, const char *text,
                           struct error *err);
bool criteria_add_on_metric(json_t *asked, const char *member, const char *name, const char *text,
                            struct error *err);

/* Whether a condition would test a metric in a search for checkpoints. */
bool criteria_is_on_metric(const char *text);

/* Whether a condition would test the budget in a search for runs or checkpoints. */
bool criteria_is_on_budget(const char *text);

/* Sets the member `name` to a date, or an RFC 3339 time. */
bool criteria_set_time(json_t *asked, const char *name, const char *text, struct error *err);
