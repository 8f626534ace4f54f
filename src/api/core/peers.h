/* What a call needs in order to go by reuse keys. */
#pragma once

#include "api/core/call.h"
#include "store/queries/facts.h"

/*
 * A key depends on the keys of the node's extra parents. If the call has yet to learn those, these
 * set its `lacks_parent_keys`, and what they give is of no use.
 */
struct reuse_key peers_key_of_experiment(struct call *call, const struct experiment *experiment);
struct reuse_key peers_key_of_node(struct call *call, const struct node *node);

/* Fetches the keys that were lacking, and then runs the call's handler again. Always true. */
bool peers_learn_parent_keys(struct call *call);

/*
 * Fills in the schedules of the sheet's models, and then runs `then`. If the sheet is of other
 * profiles or equivalences than the call's settings, the call starts again instead.
 */
bool peers_prepare(struct call *call, struct fact_sheet *sheet, call_step *then, struct error *err);
