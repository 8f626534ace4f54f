/* The thread that fills the search index and rolls up the totals, behind the writers. */
#pragma once

#include "store/store.h"

struct indexer;

/* Its memory lasts until the scope closes. */
struct indexer *indexer_start(struct scope *scope, struct store *store, struct session session);

void indexer_stop(struct indexer *indexer);
