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
 * A tree of many files is also remembered whole, under a digest of all their paths and those four
 * numbers. That says no more than the files' own records do, and spares looking each of them up.
 *
 * The Python client reads and writes the same records. docs/reference/files.md has their format.
 */
#pragma once

#include "content/listing.h"

struct digest_cache {
    const char *path;      /* of the files' records; NULL if none are kept */
    const char *tree_path; /* of the tree's digest, as the tree is now; NULL if that is not kept */
    int64_t settled;       /* in nanoseconds: a file that changed since then is not remembered */
    bool is_read_only;     /* the file system of the hashed tree */
};

/* Finds the cache of the file or directory `root`, which has just been listed. */
struct digest_cache digest_cache_open(struct scope *scope, const char *root,
                                      const struct listing *listing);

/* The files' records. A cache that is absent or damaged has none. */
struct bytes digest_cache_read(struct scope *scope, const struct digest_cache *cache);

/* Each fills in a digest, if that is remembered. */
bool digest_cache_recall(struct bytes records, struct listed_file *file);
bool digest_cache_recall_tree(const struct digest_cache *cache, unsigned char *digest);

/* Each replaces what was remembered. A failure costs only time, and is not reported. */
void digest_cache_save(const struct digest_cache *cache, const struct listing *listing);
void digest_cache_save_tree(const struct digest_cache *cache, const struct listing *listing,
                            const unsigned char *digest);
