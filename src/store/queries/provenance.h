/* The provenance of attempts. */
#pragma once

#include "store/engine/job.h"

/* The `rules`, `kind` and `preimage` of the claim's model or stage, and then of those above it. */
struct job *provenance_find_nodes(struct scope *scope, const struct id *claim);

/* `parts` is an array of [name, JSON text]. Gives a row that may have a refusal. */
struct job *provenance_record(struct scope *scope, const struct id *claim, const json_t *parts,
                              const char *author);

/* A row whose `provenance` is a JSON object of the parts, by name. */
struct job *provenance_get(struct scope *scope, const struct id *claim);
