/* Other systems' hashes, as labels on nodes. */
#pragma once

#include "api/core/call.h"

/*
 * Checks {SCHEME: VALUE or {PART: VALUE}}, which may be NULL, and gives a string for each SCHEME
 * and SCHEME.PART, in the call's scope.
 */
bool fingerprints_read(struct call *call, const json_t *given, const struct place *place,
                       json_t **flat, struct error *err);
