/* The code in a zip file, such as a jar. */
#pragma once

#include "base/scope.h"

/* The members whose names match an extended fnmatch pattern, with a newline after each and a NUL
 * after all. It stops soon after `limit` bytes, and is empty if the file is no zip file. */
struct bytes bundle_read(struct scope *scope, const char *path, const char *pattern, size_t limit);
