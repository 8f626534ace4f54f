/* From options and a file to an experiment that the service reads just as `expid id` does. */
#pragma once

#include "cli/input/request.h"
#include "cli/remote/remote.h"

/* Refuses a --profile file unless the service has stored the same under its name. */
bool submit_check_profiles(struct remote *remote, struct error *err);

/* Resolves each name or prefix among the `parents` of `request`. */
bool submit_complete_parents(struct remote *remote, json_t *request, struct error *err);

/* request_load, and then both of those. */
bool submit_load(struct remote *remote, const char *path, json_t **request, struct error *err);
