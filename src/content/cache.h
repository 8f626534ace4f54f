/*
 * Remembered digests, so that a corpus is read once and not at every launch.
 *
 * A digest is believed for as long as its file keeps its inode number, size, modification time and
 * change time. The change time is what makes that safe: every write moves it, and no program can
 * set it back, so an edit is noticed even if it keeps the size and the modification time. But the
 * clock of a file system ticks coarsely, and two writes within one tick leave the same time. So a
 * file that changed just before it was hashed is not remembered. Without that rule, a second write
 * in the same tick would keep the digest of the first.
 *
 * The Python client reads and writes the same files. docs/reference/files.md has their format.
 */
#pragma once

#include "content/listing.h"

struct digest_cache {
    const char *path;     /* NULL if there is nowhere to keep it */
    struct bytes records; /* as they were read, in order */
    int64_t settled;      /* in nanoseconds: a file that changed since then is not remembered */
    bool is_read_only;    /* the file system of the hashed tree */
};

#define DIGEST_CACHE_NONE ((struct digest_cache){.records = {"", 0}})

/* Opens the cache of the file or directory `root`. One that is absent or damaged is empty. */
struct digest_cache digest_cache_open(struct scope *scope, const char *root);

/* Fills in the file's digest, if that is remembered. */
bool digest_cache_recall(const struct digest_cache *cache, struct listed_file *file);

/* Replaces the cache with the listing's digests. A failure costs only time, and is not reported. */
void digest_cache_save(const struct digest_cache *cache, const struct listing *listing);
