/* Whole files. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/* Reads `path`, or standard input for "-", and refuses more than `limit` bytes. A NUL follows. */
bool file_read(struct scope *scope, const char *path, size_t limit, struct bytes *content,
               struct error *err);
