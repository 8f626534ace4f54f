/* Filling the search index in the background, at a pace that leaves the database to launchers. */
#pragma once

#include "store/store.h"

struct indexer {
    struct store *store;
    bool has_more; /* set by a turn that ran out of time, so that the next may follow at once */

    /* Private. */
    double rests_until; /* while launchers are busy, it makes no postings before this time */
    double looked;      /* when it last measured how busy they are */
    double worked;      /* the seconds that their pools had worked by then */
};

struct indexer indexer_new(struct store *store);

/* Indexes for about `seconds`, or until there is nothing left to do or launchers get busy. */
bool indexer_take_turn(struct indexer *indexer, struct session *session, double seconds,
                       struct error *err);
