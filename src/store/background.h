/* The thread that does the store's chores, about once a second, so that no request waits for them.
 */
#pragma once

#include "store/store.h"

struct background;

/* Its memory lasts until the scope closes. */
struct background *background_start(struct scope *scope, struct store *store,
                                    struct session session);

void background_stop(struct background *background);
