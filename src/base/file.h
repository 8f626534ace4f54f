/* Reading and writing whole files. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

#include <sys/types.h>

/* Reads `path`, or standard input for "-", and refuses more than `limit` bytes. The content belongs
 * to the scope and is followed by a NUL. */
bool file_read(struct scope *scope, const char *path, size_t limit, struct bytes *content,
               struct error *err);

/* Makes a directory and those above it, as `mkdir -p` does. */
bool file_make_directory(const char *path, mode_t mode, struct error *err);

/* Writes a file that only this user can read, creating its directories as needed. The write is
 * atomic: readers see the old content or the new, never a part. */
bool file_replace(const char *path, struct bytes content, struct error *err);
