/* The query parameters that a search, the table of results and the list of fields have in common.
 */
#pragma once

#include "api/core/call.h"

struct filters {
    json_t *asked; /* as api/formats/criteria.h says, with all but the kind, state and conditions */
    json_t *conditions; /* the text of each */

    /* Private. */
    size_t relatives_found;
    call_step *then;
};

/* Reads them, finds the nodes that they name, and then runs `then`. The call's state must begin
 * with a `struct filters`. */
bool filters_read(struct call *call, call_step *then, struct error *err);

/* A copy of `asked` for nodes of a kind, which may be NULL. */
json_t *filters_for_kind(const struct call *call, const char *kind);

/* Reads a query parameter that is a date or a time, as ISO 8601 in the call's scope; NULL if
 * absent. */
bool filters_read_time(struct call *call, const char *name, const char **time, struct error *err);
