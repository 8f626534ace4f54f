/* From what a client calls a thing, an ID, a prefix of one or a name, to the thing. */
#pragma once

#include "api/core/call.h"
#include "store/queries/target.h"

/*
 * Looks `text` up, and runs `then` with the call's `id` and `found` filled in. `kind` is as for
 * nodes_find. `pointer` is where in the body the text stood, or NULL for the URL.
 */
bool reference_find(struct call *call, const char *kind, const char *text, const char *pointer,
                    call_step *then, struct error *err);

/* Whether `text` is spelt as tags and the names of tokens are; and whether it can name a node. */
bool reference_check_word(const char *text, const struct place *place, struct error *err);
bool reference_check_name(const char *text, struct error *err);

/* The error for the call's `id`, if a query finds nothing under it. */
bool reference_is_unknown(const struct call *call, struct error *err);

/* What was found, as a run or a stage. Refuses any other kind of node. */
bool reference_target(struct call *call, struct target *target, struct error *err);
