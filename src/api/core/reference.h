/* Resolves a reference, which is an ID, a prefix of one or a name, to what it refers to. */
#pragma once

#include "api/core/call.h"
#include "store/queries/target.h"

/*
 * Looks `text` up, and runs `then` with the call's `id` and `found` filled in. `kind` is as for
 * nodes_find. `pointer` is where in the body the text stood, or NULL for the URL.
 */
bool reference_find(struct call *call, const char *kind, const char *text, const char *pointer,
                    call_step *then, struct error *err);

/* The first checks the spelling of a tag or a token's name. The second checks a node's name, which
 * also must not look like the prefix of an ID. */
bool reference_check_word(const char *text, const struct place *place, struct error *err);
bool reference_check_name(const char *text, struct error *err);

/* Fills in the 404 error for the call's `id`, and returns false. */
bool reference_is_unknown(const struct call *call, struct error *err);

/* Describes the node that was found as a target: a run, or a stage that has an output. Refuses any
 * other kind. */
bool reference_target(struct call *call, struct target *target, struct error *err);
