/* From what a client calls a thing, an ID or a prefix of one, to the thing. */
#pragma once

#include "api/call.h"
#include "store/target.h"

/*
 * Looks `text` up, and runs `then` with the call's `id` and `found` filled in. `kind` is as for
 * nodes_find. `pointer` is where in the body the text stood, or NULL for the URL.
 */
bool reference_find(struct call *call, const char *kind, const char *text, const char *pointer,
                    call_step *then, struct error *err);

/* The error for the call's `id`, if a query finds nothing under it. */
bool reference_is_unknown(const struct call *call, struct error *err);

/* What was found, as a run or a stage. Refuses any other kind of node. */
bool reference_target(struct call *call, struct target *target, struct error *err);
