/* Keeping the search index, of sql/code/130_index.sql, up to date. Any number of threads may. */
#pragma once

#include "store/engine/settings.h"

/* The registry as of a moment: what an answer must cover, and by which profiles. */
struct horizon {
    int64_t seq;
    const struct catalog *catalog;
    const json_t *defaults_hashes; /* of the profiles' defaults */
    bool is_in_blocks;
};

/* `known` is only a saving: the horizon has the profiles as they are now. */
bool index_find_horizon(struct session *session, struct scope *scope, const struct settings *known,
                        struct horizon *horizon, struct error *err);

/* Each does a part of its work, in well under a second unless a config is huge. */

/* Puts nodes into blocks, and sets `is_in_blocks` once all are. */
bool index_assign_blocks(struct session *session, struct horizon *horizon, struct error *err);

/* Makes more of a block's postings, if it lacks any. It waits for whoever else is at them. */
bool index_block(struct session *session, const struct horizon *horizon, int64_t block,
                 bool *was_needed, struct error *err);

/* The same for some block that needs it and that nobody is at, if there is one. */
bool index_any_block(struct session *session, const struct horizon *horizon, bool *was_needed,
                     struct error *err);
