/* Other systems' hashes, as labels on nodes. */
#pragma once

#include "api/core/call.h"

/* Checks `given`, which is NULL or {SCHEME: VALUE or {PART: VALUE}}. `flat` gets an object, owned
 * by the call's scope, that maps each SCHEME or SCHEME.PART to its value. */
bool fingerprints_read(struct call *call, const json_t *given, const struct place *place,
                       json_t **flat, struct error *err);
