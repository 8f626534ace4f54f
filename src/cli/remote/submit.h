/* Builds a request from the options and a file, such that the service gives it the same IDs as
 * `expid id` does. */
#pragma once

#include "cli/input/request.h"
#include "cli/remote/remote.h"

/* Refuses a --profile file unless the service stores an equal profile under its name. Otherwise the
 * service would apply other rules than the user expects. */
bool submit_check_profiles(struct remote *remote, struct error *err);

/* Resolves each name or prefix among the `parents` of `request`. */
bool submit_complete_parents(struct remote *remote, json_t *request, struct error *err);

/* request_load, and then both of those. */
bool submit_load(struct remote *remote, const char *path, json_t **request, struct error *err);
