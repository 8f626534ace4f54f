/* Rows of the table of results that differ only in their seeds, as one row with means and spreads.
 *
 * Rows are grouped only if they agree in every other field, shown or not, and in their budget,
 * parents, inputs and state. Otherwise a mean would mix different trainings, or finished runs with
 * unfinished.
 *
 * The digest of a model's initial weights is a field too, and differs with the seed if the weights
 * were drawn at random. So rows that differ in it still form a group, but only if the seeds account
 * for that: no two of them share their seeds, and no two share their weights. */
#pragma once

#include "api/formats/table_row.h"

struct groups {
    struct scope *scope;
    const json_t *over; /* the names of the fields to group over, as keys */
    json_t *columns;    /* of the grouped table */
    json_t *exact;      /* by key, each group of rows that agree in their weights too */
    json_t *loose;      /* by key, each group of rows that need not */
};

/* Adds to `over` each field that is a seed by its name, such as `seed` or `data.random_state`. */
void groups_add_seeds(json_t *over, const json_t *columns);

/* `columns` are those of the table without groups. */
struct groups groups_new(struct scope *scope, const json_t *over, const json_t *columns);

void groups_add(struct groups *groups, const struct table_row *row);

/*
 * An array with a row for each group, in the order of their first members. A metric's column has
 * the mean, and is followed by NAME.std, NAME.min, NAME.max and NAME.count.
 */
json_t *groups_finish(const struct groups *groups);

/* Sorts such an array by a column, with the rows that have no value last. `direction` is 1 or -1.
 */
void groups_sort(json_t *rows, const char *column, int direction);
