/* The columns of the table of results, and finding one by what a person has typed.
 *
 * `columns` is a JSON object, in the table's order. Under its name, each column has that `name`, a
 * `role` (run, field, position, metric or spread), and whether it `varies`. A field also has the
 * `subject` and the name, `field`, of its terms. Its column has that name too, or `config.` before
 * it where another column has taken it. */
#pragma once

#include "store/search/search.h"

/* The columns of the runs that a search has found. */
bool columns_of_runs(struct scope *scope, const struct results_search *search, json_t **columns,
                     struct error *err);

/* The fields and metrics of nodes of a kind, which may be NULL. */
bool columns_of_nodes(struct scope *scope, const struct results_search *search, const char *kind,
                      json_t **columns, struct error *err);

/* Gives the new column. */
json_t *columns_add(json_t *columns, const char *name, const char *role, bool varies);

bool column_is(const json_t *column, const char *role);

/* Whether its values are numbers that the index has as scores. */
bool column_is_score(const json_t *column);

/* What a search for nodes calls it. */
const char *column_in_search(struct scope *scope, const json_t *column);

/*
 * Finds a column by its name, or by an end of it that no other has: `lr` for `training.lr`.
 * `model.` may stand before a field, as in a request. An error suggests what may have been meant.
 */
bool columns_find(const json_t *columns, const char *typed, const json_t **column,
                  struct error *err);

/* The same for a condition's field. Where there is none, this adds a hint and gives NULL. */
const json_t *columns_find_for_condition(const json_t *columns, const char *condition,
                                         json_t *hints);

/* Appends {"condition", "message", "suggestions"}. `suggestions` is an array, or NULL. */
void columns_add_hint(json_t *hints, const char *condition, const char *message,
                      json_t *suggestions);

/* Writes an array of {"name", "role", "varies"}. */
void columns_write(struct buffer *out, const char *key, const json_t *columns);
