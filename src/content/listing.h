/* The files of a tree with their digests, from which each scheme makes its ID. */
#pragma once

#include "base/buffer.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/progress.h"
#include "content/content.h"

#include <openssl/types.h>
#include <sys/stat.h>

/* Large enough to make system calls rare, and small enough to stay in the processor's cache. */
#define LISTING_BLOCK (128 * KIB)

/* The same on disk and in an archive. */
#define LISTING_LOOP "a link that leads round in a loop"
#define LISTING_BROKEN "a broken link"
#define LISTING_SPECIAL "not a file or a directory, but a pipe, socket or device"

struct listed_file {
    const char *path; /* from the root of the tree */
    uint64_t size;
    unsigned char digest[ID_SIZE]; /* a shorter one is followed by zeros */
    /* On disk, these tell whether a remembered digest still holds. */
    uint64_t inode;
    struct timespec modified, changed;
    bool is_recalled;
};

struct listing {
    struct scope *scope;
    const EVP_MD *algorithm;
    const struct content_options *options;
    bool uses_cache;
    bool skips_dotted;
    bool skips_linked_directories;
    struct progress *progress;
    int root;            /* on disk, the directory from which the paths start */
    struct buffer files; /* of struct listed_file, in no order */
    struct buffer gaps; /* of the paths of the empty directories on disk, as pointers in no order */
};

static inline struct listed_file listed_file_of(const char *path, const struct stat *status)
{
    return (struct listed_file){.path = path,
                                .size = (uint64_t)status->st_size,
                                .inode = status->st_ino,
                                .modified = status->st_mtim,
                                .changed = status->st_ctim};
}

static inline struct listed_file *listing_files(const struct listing *listing)
{
    return (struct listed_file *)listing->files.data;
}

static inline size_t listing_count(const struct listing *listing)
{
    return listing->files.size / sizeof(struct listed_file);
}

static inline uint64_t listing_bytes(const struct listing *listing)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < listing_count(listing); i++)
        bytes += listing_files(listing)[i].size;
    return bytes;
}

static inline bool listing_skips(const struct listing *listing, const char *name)
{
    return name[0] == '.' &&
           (listing->skips_dotted || strcmp(name, ".") == 0 || strcmp(name, "..") == 0);
}

static inline const char *listing_join(struct scope *scope, const char *parent, const char *name)
{
    const size_t size = strlen(parent);
    char *path = scope_alloc(scope, size + strlen(name) + 2);
    stpcpy(stpcpy(stpcpy(path, parent), size ? "/" : ""), name);
    return path;
}

/*
 * Each fills the listing, and follows links. That of a directory has no digests yet. Here and
 * below, an error names the file, but not `path`.
 */
bool listing_of_directory(struct listing *listing, const char *path, struct error *err);
bool listing_of_archive(struct listing *listing, const char *path, uint64_t size,
                        struct error *err);

struct digest_cache;

/* Gives each file on disk its digest: a remembered one if that still holds, or else by reading. */
bool listing_hash(struct listing *listing, const struct digest_cache *cache, struct error *err);

/* Runs `work` in a thread for each core, but in no more than `most`, and at least in this one. */
void listing_use_cores(void *(*work)(void *), void *context, size_t most);
