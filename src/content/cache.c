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
    MANY_FILES = 1000,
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
static struct bytes read_records(struct scope *scope, const char *path, size_t size)
{
    const struct bytes none = {"", 0};
    struct bytes content;
    struct error err;
    if (!path || !file_read(scope, path, MAX_RECORDS * size, &content, &err) ||
        content.size < ID_SIZE || (content.size - ID_SIZE) % size != 0)
        return none;
    const struct bytes records = {content.data, content.size - ID_SIZE};
    return memcmp(id_of(records).digest, records.data + records.size, ID_SIZE) == 0 ? records
                                                                                    : none;
}

static void write_records(const char *path, struct buffer *records)
{
    struct error err;
    const struct id check = id_of(buffer_bytes(records));
    buffer_add_bytes(records, id_bytes(&check));
    file_replace(path, buffer_bytes(records), &err);
}

/* A digest of where the tree is, and of each file's path and state. */
static struct id state_of_tree(const char *root, const struct listing *listing)
{
    SCOPE(scope);
    struct buffer text = {.scope = &scope};
    buffer_append(&text, root, strlen(root) + 1);
    for (size_t i = 0; i < listing_count(listing); i++) {
        const struct listed_file *file = &listing_files(listing)[i];
        const struct record record = record_of(file);
        buffer_append(&text, record.state, sizeof record.state);
        buffer_append(&text, file->path, strlen(file->path) + 1);
    }
    return id_of(buffer_bytes(&text));
}

struct digest_cache digest_cache_open(struct scope *scope, const char *root,
                                      const struct listing *listing)
{
    struct digest_cache cache = {0};
    /* Less than a block is read as quickly as its cache would be. */
    if (!listing->uses_cache || listing_bytes(listing) < LISTING_BLOCK)
        return cache;
    const char *directory = content_cache_directory(scope);
    const char *resolved = scope_adopt(scope, realpath(root, NULL), free);
    struct statvfs file_system;
    if (!directory || !resolved || statvfs(resolved, &file_system) != 0)
        return cache;

    const struct id name = id_of(bytes_of(resolved));
    cache.path = scope_format(scope, "%s/digests/%s", directory, id_hex(&name).text);
    if (listing_count(listing) >= MANY_FILES) {
        const struct id state = state_of_tree(resolved, listing);
        cache.tree_path = scope_format(scope, "%s/trees/%s", directory, id_hex(&state).text);
    }
    cache.settled = (time(NULL) - SETTLING_SECONDS) * NANOSECONDS;
    cache.is_read_only = file_system.f_flag & ST_RDONLY;
    return cache;
}

struct bytes digest_cache_read(struct scope *scope, const struct digest_cache *cache)
{
    return read_records(scope, cache->path, sizeof(struct record));
}

bool digest_cache_recall(struct bytes records, struct listed_file *file)
{
    const struct record wanted = record_of(file);
    const struct record *found =
        bsearch(&wanted, records.data, records.size / sizeof wanted, sizeof wanted, by_state);
    if (found)
        memcpy(file->digest, found->digest, ID_SIZE);
    return found;
}

bool digest_cache_recall_tree(const struct digest_cache *cache, unsigned char *digest)
{
    SCOPE(scope);
    const struct bytes record = read_records(&scope, cache->tree_path, ID_SIZE);
    if (record.size == ID_SIZE)
        memcpy(digest, record.data, ID_SIZE);
    return record.size == ID_SIZE;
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
    write_records(cache->path, &records);
}

void digest_cache_save_tree(const struct digest_cache *cache, const struct listing *listing,
                            const unsigned char *digest)
{
    if (!cache->tree_path)
        return;
    for (size_t i = 0; i < listing_count(listing); i++)
        if (!can_be_remembered(cache, &listing_files(listing)[i]))
            return;
    SCOPE(scope);
    struct buffer record = {.scope = &scope};
    buffer_append(&record, digest, ID_SIZE);
    write_records(cache->tree_path, &record);
}
