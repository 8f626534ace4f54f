/* The grid of a sweep: fields of a config, each with the values that it is to take. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* A grid with only its scope set is empty. */
struct grid {
    struct scope *scope;
    json_t *axes; /* an array of {"name", "path", "values"}, or NULL */
};

/* Whether an operand is NAME=VALUES. The name of an existing file never is. */
bool grid_is_axis(const char *operand);

/* Adds such an operand. Its field must be in `base`, unless that is NULL or the name has a `+`. */
bool grid_add_axis(struct grid *grid, const char *operand, const json_t *base, struct error *err);

/* Whether a document is a sweep of Weights & Biases, by any method. */
bool grid_is_wandb(const json_t *document);

/* Adds its parameters, or refuses it if it is no grid. `base` may be NULL. */
bool grid_add_wandb(struct grid *grid, const json_t *document, const json_t *base,
                    struct error *err);

/*
 * Gives two arrays with an element for each point, in which the last axis varies fastest:
 * `overrides` has {"model": CHANGES}, and `points` has the values by the names of their axes.
 */
bool grid_expand(const struct grid *grid, json_t **overrides, json_t **points, struct error *err);
