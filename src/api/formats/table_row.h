/* One row of the table of results, from what the store has given. */
#pragma once

#include "api/core/withheld.h"
#include "store/search/search.h"

struct row_source {
    const struct catalog *catalog;
    const struct doubts *doubts;
    json_t *stages; /* for each encoded node, the fields of it and of the stages above it */
};

bool row_source_open(struct call *call, const struct results_search *search,
                     const struct doubts *doubts, struct row_source *source, struct error *err);

struct table_row {
    json_t *config; /* each field of the model and its corpus, with defaults, by its dotted name */
    json_t *others; /* each other value, by the name of its column; and `evaluations` */
};

/* `row` is one of code.show_rows. */
bool table_row_read(struct scope *scope, const struct row_source *source, struct row row,
                    struct table_row *read, struct error *err);

/* A new object with the row's value in each of `columns` (api/formats/columns.h) that it has one
 * in. */
json_t *table_row_cells(const struct table_row *row, const json_t *columns);
