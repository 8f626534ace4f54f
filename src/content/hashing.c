/* Hashes the files of a listing on every core. */
#include "content/listing.h"

#include "content/cache.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

struct hashing {
    struct listing *listing;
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
        const int fd = openat(job->listing->root, file->path, O_RDONLY | O_CLOEXEC);
        const bool ok = fd < 0 ? error_errno(&err, ERROR_INPUT, "cannot be read")
                               : hash_file(job, fd, file, digest, block, &err);
        if (fd >= 0)
            close(fd);
        if (!ok && !atomic_exchange(&job->has_failed, true)) {
            if (job->listing->root != AT_FDCWD)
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

void listing_use_cores(void *(*work)(void *), void *context, size_t most)
{
    SCOPE(scope);
    cpu_set_t cores;
    size_t wanted = 1;
    if (most > 1 && sched_getaffinity(0, sizeof cores, &cores) == 0)
        wanted = (size_t)CPU_COUNT(&cores) < most ? (size_t)CPU_COUNT(&cores) : most;

    pthread_t *helpers = SCOPE_ARRAY(&scope, pthread_t, wanted);
    size_t count = 0;
    while (count + 1 < wanted && pthread_create(&helpers[count], NULL, work, context) == 0)
        count++;
    work(context);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
}

bool listing_hash(struct listing *listing, const struct digest_cache *cache, struct error *err)
{
    struct listed_file *files = listing_files(listing);
    const struct bytes records = digest_cache_read(listing->scope, cache);
    size_t unread = 0;
    for (size_t i = 0; i < listing_count(listing); i++) {
        files[i].is_recalled = digest_cache_recall(records, &files[i]);
        unread += !files[i].is_recalled;
        progress_expect(listing->progress, files[i].is_recalled ? 0 : files[i].size);
    }
    if (unread == 0)
        return true;

    struct hashing job = {listing, .err = err};
    schedule(listing);
    listing_use_cores(hash_some, &job, unread);
    if (job.has_failed)
        return false;
    digest_cache_save(cache, listing);
    return true;
}
