/* What a request for the table of results asks for. */
#pragma once

#include "api/core/filters.h"
#include "api/core/withheld.h"
#include "store/search/search.h"

/* The call's state. */
struct table_call {
    struct filters filters;
    const char *kind; /* may be NULL */
    struct results_search search;
    json_t *known; /* the columns that a parameter may name; NULL if none does */
    struct doubts doubts;

    /* What the functions below read, besides what they add to the search. */
    json_t *hints;
    json_t *chosen; /* the columns that were asked for by name */
    json_t *over;   /* the fields to group over; NULL for no groups */
    const char *sort;
    int direction;
    size_t limit;
    size_t offset; /* of a page of groups */
};

bool table_is_of_runs(const struct table_call *table);

/* Reads `state`, `where` and `best`. */
bool table_query_read_filters(struct call *call, struct error *err);

/* Reads `column`, `group_over`, `sort`, `limit` and `cursor`. */
bool table_query_read_layout(struct call *call, struct error *err);
