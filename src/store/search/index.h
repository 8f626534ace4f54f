/* Keeping the search index, of sql/code/130_index.sql, up to date. Any number of threads may. */
#pragma once

#include "store/engine/settings.h"

/*
 * The registry as of one moment: the nodes that a search must cover, and the profiles to index them
 * by.
 */
struct horizon {
    int64_t seq;
    const struct catalog *catalog;
    const json_t *defaults_hashes; /* of the profiles' defaults */
    bool is_in_blocks;
};

/*
 * The horizon gets the profiles as they are now. `known` only spares reading them if they are
 * unchanged.
 */
bool index_find_horizon(struct session *session, struct scope *scope, const struct settings *known,
                        struct horizon *horizon, struct error *err);

/* Each of these does one part of its work, in well under a second unless a config is huge. */

/* Puts nodes into blocks, and sets `is_in_blocks` once all are. */
bool index_assign_blocks(struct session *session, struct horizon *horizon, struct error *err);

/* Makes more of a block's postings, if it lacks any. Waits if another session is indexing it. */
bool index_block(struct session *session, const struct horizon *horizon, int64_t block,
                 bool *was_needed, struct error *err);

/* The same for any block that needs it and that no other session is indexing. */
bool index_any_block(struct session *session, const struct horizon *horizon, bool *was_needed,
                     struct error *err);

/* Lists the fields of a block that has all its postings (sql/code/135_fields.sql). */
bool index_list_fields(struct session *session, int64_t block, struct error *err);

/* The same for any block that needs it. */
bool index_list_any_fields(struct session *session, const struct horizon *horizon, bool *was_needed,
                           struct error *err);

/* Makes again some of the runs' summaries that are out of date (sql/code/142_summaries.sql). */
bool index_refresh_summaries(struct session *session, bool *has_more, struct error *err);
