/* A profile, from a file that its author wrote. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* If `descriptors` names a file, relative to the profile's, that file's content takes its place. */
bool profile_file_load(struct scope *scope, const char *path, json_t **document, struct error *err);
