/*
 * A later job may edit a model where it lies, as one that prunes or converts it does. So the
 * digests of a result's files are kept in the cache. Files may still be added to it, or deleted to
 * make room.
 */
#pragma once

#include <stdbool.h>

/* Notes the files at or below a local path as they are now. */
void seal_make(const char *path);

/* The same for a checkpoint, which the job may go on to write over. The training is waiting, so
 * large files are noted by their size and time. */
void seal_make_quickly(const char *path);

/* Whether one of those that were noted for this path has other bytes now. */
bool seal_is_broken(const char *path);
