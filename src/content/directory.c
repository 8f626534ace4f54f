/* Lists a tree on disk, and then hashes its files on every core. */
#include "content/listing.h"

#include "content/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A directory that is being listed. */
struct level {
    const struct level *parent;
    const char *path;
    struct stat status;
};

static bool list_directory(struct listing *listing, int fd, const struct level *level,
                           struct error *err);

static void add_file(struct listing *listing, const char *path, const struct stat *status)
{
    const struct listed_file file = {.path = path,
                                     .size = (uint64_t)status->st_size,
                                     .inode = status->st_ino,
                                     .modified = status->st_mtim,
                                     .changed = status->st_ctim};
    buffer_append(&listing->files, &file, sizeof file);
}

static bool list_entry(struct listing *listing, int fd, const struct level *parent,
                       const char *name, struct error *err)
{
    struct level entry = {parent, .path = listing_join(listing->scope, parent->path, name)};
    if (listing->options->skips && listing->options->skips(entry.path, listing->options->context))
        return true;
    if (fstatat(fd, name, &entry.status, AT_SYMLINK_NOFOLLOW) != 0)
        return error_errno(err, ERROR_INPUT, "%s", entry.path);

    const bool is_link = S_ISLNK(entry.status.st_mode);
    if (is_link && fstatat(fd, name, &entry.status, 0) != 0) {
        if (errno == EACCES)
            return error_errno(err, ERROR_INPUT, "%s", entry.path);
        return error_set(err, ERROR_INPUT, "%s: %s", entry.path,
                         errno == ELOOP ? LISTING_LOOP : LISTING_BROKEN);
    }
    if (S_ISREG(entry.status.st_mode)) {
        add_file(listing, entry.path, &entry.status);
        return true;
    }
    if (!S_ISDIR(entry.status.st_mode))
        return error_set(err, ERROR_INPUT, "%s: " LISTING_SPECIAL, entry.path);
    if (is_link && listing->skips_linked_directories)
        return true;

    for (const struct level *above = parent; above; above = above->parent)
        if (above->status.st_dev == entry.status.st_dev &&
            above->status.st_ino == entry.status.st_ino)
            return error_set(err, ERROR_INPUT, "%s: " LISTING_LOOP, entry.path);
    return list_directory(listing, openat(fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), &entry,
                          err);
}

static void close_directory(void *directory)
{
    closedir(directory);
}

/* Closes `fd`, which may be the result of a call that failed. */
static bool list_directory(struct listing *listing, int fd, const struct level *level,
                           struct error *err)
{
    SCOPE(scope);
    DIR *directory = fd < 0 ? NULL : scope_adopt(&scope, fdopendir(fd), close_directory);
    while (directory) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            break;
        if (!listing_skips(listing, entry->d_name) &&
            !list_entry(listing, fd, level, entry->d_name, err))
            return false;
    }
    return errno == 0 || error_errno(err, ERROR_INPUT, "%s", *level->path ? level->path : ".");
}

struct hashing {
    struct listing *listing;
    int root;
    atomic_size_t next;
    atomic_bool has_failed;
    struct error *err; /* filled by the thread that sets has_failed */
};

static bool hash_file(struct hashing *job, int fd, struct listed_file *file, EVP_MD_CTX *digest,
                      char *block, struct error *err)
{
    uint64_t done = 0;
    EVP_DigestInit_ex2(digest, job->listing->algorithm, NULL);
    while (!job->has_failed) {
        const ssize_t size = read(fd, block, LISTING_BLOCK);
        if (size < 0)
            return error_errno(err, ERROR_INPUT, "cannot be read");
        EVP_DigestUpdate(digest, block, (size_t)size);
        progress_advance(job->listing->progress, (uint64_t)size);
        done += (uint64_t)size;
        /* A short read that reaches the known size saves asking again. */
        if (size == 0 || done > file->size || (done == file->size && (size_t)size < LISTING_BLOCK))
            break;
    }
    if (done != file->size)
        return error_set(err, ERROR_INPUT, "it changed while it was being hashed");
    return EVP_DigestFinal_ex(digest, file->digest, NULL) ||
           error_set(err, ERROR_SYSTEM, "OpenSSL cannot hash it");
}

static void *hash_some(void *context)
{
    struct hashing *job = context;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    char *block = memory_alloc(LISTING_BLOCK);

    for (size_t i; !job->has_failed && (i = job->next++) < listing_count(job->listing);) {
        struct listed_file *file = &listing_files(job->listing)[i];
        if (file->is_recalled)
            continue;
        struct error err;
        const int fd = openat(job->root, file->path, O_RDONLY | O_CLOEXEC);
        const bool ok = fd < 0 ? error_errno(&err, ERROR_INPUT, "cannot be read")
                               : hash_file(job, fd, file, digest, block, &err);
        if (fd >= 0)
            close(fd);
        if (!ok && !atomic_exchange(&job->has_failed, true)) {
            if (job->root != AT_FDCWD)
                error_wrap(&err, "%s", file->path);
            *job->err = err;
        }
    }
    free(block);
    EVP_MD_CTX_free(digest);
    return NULL;
}

static int larger_first(const void *a, const void *b)
{
    const uint64_t size_a = ((const struct listed_file *)a)->size;
    const uint64_t size_b = ((const struct listed_file *)b)->size;
    return (size_a < size_b) - (size_a > size_b);
}

/* Large files go first, so that no core is left with one at the end. The rest keep their order. */
static void schedule(struct listing *listing)
{
    struct listed_file *files = listing_files(listing);
    size_t large = 0;
    for (size_t i = 0; i < listing_count(listing); i++) {
        const struct listed_file file = files[i];
        if (file.size > MIB) {
            files[i] = files[large];
            files[large++] = file;
        }
    }
    if (large)
        qsort(files, large, sizeof *files, larger_first);
}

static bool hash_all(struct listing *listing, int root, struct error *err)
{
    cpu_set_t cores;
    size_t wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
    if (wanted > listing_count(listing))
        wanted = listing_count(listing);
    schedule(listing);

    struct hashing job = {listing, root, .err = err};
    pthread_t *helpers = SCOPE_ARRAY(listing->scope, pthread_t, wanted);
    size_t count = 0;
    while (count + 1 < wanted && pthread_create(&helpers[count], NULL, hash_some, &job) == 0)
        count++;
    hash_some(&job);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
    return !job.has_failed;
}

/* Gives each file its digest: a remembered one if that still holds, or else by reading the file. */
static bool digest_all(struct listing *listing, const char *path, int root, struct error *err)
{
    struct listed_file *files = listing_files(listing);
    uint64_t bytes = 0;
    for (size_t i = 0; i < listing_count(listing); i++)
        bytes += files[i].size;
    /* Less than a block is read as quickly as its cache would be. */
    const bool uses_cache = listing->uses_cache && bytes >= LISTING_BLOCK;
    const struct digest_cache cache =
        uses_cache ? digest_cache_open(listing->scope, path) : DIGEST_CACHE_NONE;

    bool is_all_recalled = true;
    for (size_t i = 0; i < listing_count(listing); i++) {
        files[i].is_recalled = digest_cache_recall(&cache, &files[i]);
        is_all_recalled &= files[i].is_recalled;
        progress_expect(listing->progress, files[i].is_recalled ? 0 : files[i].size);
    }
    if (is_all_recalled)
        return true;
    if (!hash_all(listing, root, err))
        return false;
    digest_cache_save(&cache, listing);
    return true;
}

bool listing_of_file(struct listing *listing, const char *path, const struct stat *status,
                     struct error *err)
{
    add_file(listing, path, status);
    return digest_all(listing, path, AT_FDCWD, err);
}

bool listing_of_directory(struct listing *listing, const char *path, struct error *err)
{
    struct level top = {.path = ""};
    const int root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_errno(err, ERROR_INPUT, "cannot be read");
    fstat(root, &top.status);
    const bool ok =
        list_directory(listing, dup(root), &top, err) && digest_all(listing, path, root, err);
    close(root);
    return ok;
}
