/* What can be learnt on this machine about the place where a result lies. */
#pragma once

#include "base/scope.h"

/* Whether the URI is an absolute path, and not a URL. */
bool location_is_local(const char *uri);

/*
 * Whether it certainly holds nothing. A URL is never gone, and nor is a path that we may not look
 * at. A directory of empty files is, since the purge of a scratch disk leaves directories behind.
 */
bool location_is_gone(const char *uri);

/* The bytes in a directory, or -1 if some of it may not be read. */
json_int_t location_size(const char *directory);
