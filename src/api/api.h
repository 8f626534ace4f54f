/* The API, as the HTTP server sees it. */
#pragma once

#include "base/digest.h"
#include "http/request.h"
#include "store/store.h"

struct service {
    struct store *store;
    struct id admin_token; /* the SHA-256 of the first token */
    const char *origins;   /* allowed CORS origins, separated by commas; may be NULL */
    double rate_limit;     /* calls a second for each token; 0 for no limit */
    bool stores_patches;   /* whether the team has opted in to storing uncommitted changes */
    atomic_bool is_stopping;
};

/* The two callbacks of struct server_settings, whose `app` is a service. */
bool api_admit(void *service, struct request *req, struct error *err);
bool api_step(struct request *req, struct error *err);
