#include "content/cache.h"

#include "base/file.h"
#include "content/content.h"

#include <endian.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>

#define NANOSECONDS 1000000000LL

enum {
    SETTLING_SECONDS = 2, /* the coarsest tick of any file system */
    MAX_RECORDS = 64 << 20,
};

struct record {
    uint64_t state[4]; /* big-endian, so that records sort alike as bytes and as numbers */
    unsigned char digest[ID_SIZE];
};

static int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NANOSECONDS + (uint64_t)time.tv_nsec);
}

static struct record record_of(const struct listed_file *file)
{
    struct record record = {.state = {htobe64(file->inode), htobe64(file->size),
                                      htobe64((uint64_t)nanoseconds_of(file->modified)),
                                      htobe64((uint64_t)nanoseconds_of(file->changed))}};
    memcpy(record.digest, file->digest, ID_SIZE);
    return record;
}

static int by_state(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct record, digest));
}

const char *content_cache_directory(struct scope *scope)
{
    static const struct {
        const char *variable, *suffix;
    } places[] = {{"EXPID_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/expid"}, {"HOME", "/.cache/expid"}};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        const char *value = getenv(places[i].variable);
        if (value && *value)
            return scope_format(scope, "%s%s", value, places[i].suffix);
    }
    return NULL;
}

/* The records are followed by their own digest, which a torn or truncated file does not match. */
static struct bytes read_records(struct scope *scope, const char *path)
{
    const struct bytes none = {"", 0};
    struct bytes content;
    struct error err;
    if (!file_read(scope, path, MAX_RECORDS * sizeof(struct record), &content, &err) ||
        content.size % sizeof(struct record) != ID_SIZE)
        return none;
    const struct bytes records = {content.data, content.size - ID_SIZE};
    return memcmp(id_of(records).digest, records.data + records.size, ID_SIZE) == 0 ? records
                                                                                    : none;
}

struct digest_cache digest_cache_open(struct scope *scope, const char *root)
{
    struct digest_cache cache = DIGEST_CACHE_NONE;
    const char *directory = content_cache_directory(scope);
    const char *resolved = scope_adopt(scope, realpath(root, NULL), free);
    struct statvfs file_system;
    if (!directory || !resolved || statvfs(resolved, &file_system) != 0)
        return cache;

    const struct id name = id_of(bytes_of(resolved));
    cache.path = scope_format(scope, "%s/digests/%s", directory, id_hex(&name).text);
    cache.records = read_records(scope, cache.path);
    cache.settled = (time(NULL) - SETTLING_SECONDS) * NANOSECONDS;
    cache.is_read_only = file_system.f_flag & ST_RDONLY;
    return cache;
}

bool digest_cache_recall(const struct digest_cache *cache, struct listed_file *file)
{
    const struct record wanted = record_of(file);
    const struct record *found = bsearch(
        &wanted, cache->records.data, cache->records.size / sizeof wanted, sizeof wanted, by_state);
    if (found)
        memcpy(file->digest, found->digest, ID_SIZE);
    return found;
}

/*
 * The times in an image, such as a SquashFS, are whatever its builder chose, so two images may
 * agree in all but their bytes. Images are read-only, and keep whole seconds.
 */
static bool can_be_remembered(const struct digest_cache *cache, const struct listed_file *file)
{
    return nanoseconds_of(file->changed) < cache->settled &&
           !(cache->is_read_only && file->changed.tv_nsec == 0);
}

void digest_cache_save(const struct digest_cache *cache, const struct listing *listing)
{
    SCOPE(scope);
    struct buffer records = {.scope = &scope};
    for (size_t i = 0; cache->path && i < listing_count(listing); i++) {
        const struct listed_file *file = &listing_files(listing)[i];
        const struct record record = record_of(file);
        if (can_be_remembered(cache, file))
            buffer_append(&records, &record, sizeof record);
    }
    if (records.size == 0)
        return;
    qsort(records.data, records.size / sizeof(struct record), sizeof(struct record), by_state);
    const struct id check = id_of(buffer_bytes(&records));
    buffer_add_bytes(&records, id_bytes(&check));

    struct error err;
    file_replace(cache->path, buffer_bytes(&records), &err);
}
