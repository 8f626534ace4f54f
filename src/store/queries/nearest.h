/* The stored models that are most like a given one. sql/code/045_nearest.sql has the method. */
#pragma once

#include "identity/compare.h"
#include "store/engine/job.h"
#include "store/engine/session.h"

/* Rows for nodes_read_chain, each also with `last_result`. The chain must reach a model. */
struct job *nearest_find(struct scope *scope, const struct chain *chain);

/* One step of the indexer towards `horizon`, which must be a settled seq. */
bool nearest_pack_some(struct session *session, int64_t horizon, bool *has_more, struct error *err);
