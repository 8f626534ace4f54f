/* The thread that keeps the claims' clock going. sql/code/022_claim_clock.sql says why. */
#pragma once

#include "store/store.h"

struct ticker;

/* Its memory lasts until the scope closes. */
struct ticker *ticker_start(struct scope *scope, struct store *store);

/* The store's workers must still be running. */
void ticker_stop(struct ticker *ticker);
