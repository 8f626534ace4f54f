/*
 * Plays an archive's extraction through in memory, and then lists the result.
 *
 * The tree is jansson's: a directory is an object, a symbolic link the string of its target, a
 * file the index of its digest, and anything else null. A hard link is one value in two places.
 */
#include "content/listing.h"
#include "content/stream.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <locale.h>
#include <openssl/evp.h>
#include <stdio.h>

/* What an archive may come to: an allowance, and so much more for each byte of its own. */
#define BYTES_ALLOWED (1024 * (uint64_t)MIB)
#define STEPS_ALLOWED (64 * (uint64_t)MIB)
enum {
    BYTES_PER_BYTE = 1100, /* more than gzip can reach */
    STEPS_PER_BYTE = 256,
    STEPS_PER_NAME = 128, /* and one for each of its bytes: about the memory that it takes */
    MOST_LINKS = 40,      /* on the way to one file, as in Linux */
};

struct unpacking {
    struct listing *listing;
    struct archive *archive;
    struct stream *stream; /* NULL unless the archive is compressed */
    EVP_MD_CTX *digest;
    json_t *root;
    struct buffer contents; /* of struct listed_file, without paths */
    uint64_t bytes_left;
    uint64_t steps_left;
    uint64_t consumed; /* of the archive itself */
    struct error *err;
};

static bool refuse(struct unpacking *job, const char *cause)
{
    return error_set(job->err, ERROR_INPUT, "%s", cause ? cause : "the archive is damaged");
}

static bool spend(struct unpacking *job, uint64_t *left, uint64_t amount)
{
    if (amount > *left)
        return error_set(job->err, ERROR_TOO_LARGE,
                         "the archive unpacks to far more than its size suggests; if you trust "
                         "it, extract it and hash the directory");
    *left -= amount;
    return true;
}

static bool spend_name(struct unpacking *job, const char *name)
{
    if (strlen(name) >= PATH_MAX)
        return refuse(job, "a name is too long to be extracted");
    return spend(job, &job->steps_left, STEPS_PER_NAME + strlen(name));
}

/* The next part of a member's name that says something, or NULL. */
static const char *next_part(char **rest)
{
    const char *part;
    do
        part = strsep(rest, "/");
    while (part && (!*part || strcmp(part, ".") == 0));
    return part;
}

/* Finds or makes the directory that holds a member. `name` is NULL for the root itself. */
static bool locate(struct unpacking *job, struct scope *scope, const char *path, json_t **directory,
                   const char **name)
{
    if (!path)
        return refuse(job, "a name is not valid UTF-8");
    if (!spend_name(job, path))
        return false;
    char *rest = scope_text(scope, bytes_of(path));
    *directory = job->root;
    for (*name = next_part(&rest); *name;) {
        if (strcmp(*name, "..") == 0)
            return refuse(job, "the name holds '..', so it would not be extracted");
        const char *next = next_part(&rest);
        if (!next)
            break;
        if (!json_object_get(*directory, *name)) {
            if (!spend_name(job, *name))
                return false;
            json_object_set_new_nocheck(*directory, *name, json_object());
        }
        *directory = json_object_get(*directory, *name);
        if (!json_is_object(*directory))
            return refuse(job,
                          "it lies below a link or a file, which extractors treat differently");
        *name = next;
    }
    return true;
}

/* Hashes the zeros of a sparse file's hole, from `*done` up to `end`. */
static bool hash_hole(struct unpacking *job, uint64_t *done, int64_t end)
{
    static const char zeros[4 * KIB];
    if (end < 0 || (uint64_t)end < *done)
        return refuse(job, NULL);
    if (!spend(job, &job->bytes_left, (uint64_t)end - *done))
        return false;
    while (*done < (uint64_t)end) {
        const uint64_t left = (uint64_t)end - *done;
        const size_t size = left < sizeof zeros ? (size_t)left : sizeof zeros;
        EVP_DigestUpdate(job->digest, zeros, size);
        *done += size;
    }
    return true;
}

/* archive_read_data would fill holes itself, but drops one at the end of a file. */
static bool hash_member(struct unpacking *job, int64_t full_size, json_t **node)
{
    struct listed_file file = {0};
    EVP_DigestInit_ex2(job->digest, job->listing->algorithm, NULL);
    for (;;) {
        const void *data;
        size_t size;
        int64_t offset;
        const int status = archive_read_data_block(job->archive, &data, &size, &offset);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK)
            return refuse(job, archive_error_string(job->archive));
        if (!hash_hole(job, &file.size, offset) || !spend(job, &job->bytes_left, size))
            return false;
        EVP_DigestUpdate(job->digest, data, size);
        file.size += size;

        const uint64_t consumed = job->stream ? stream_consumed(job->stream)
                                              : (uint64_t)archive_filter_bytes(job->archive, -1);
        progress_advance(job->listing->progress, consumed - job->consumed);
        job->consumed = consumed;
    }
    if (!hash_hole(job, &file.size, full_size))
        return false;
    if (!EVP_DigestFinal_ex(job->digest, file.digest, NULL))
        return error_set(job->err, ERROR_SYSTEM, "OpenSSL cannot hash it");
    *node = json_integer((json_int_t)(job->contents.size / sizeof file));
    buffer_append(&job->contents, &file, sizeof file);
    return true;
}

/* Gives a new reference. */
static bool make_node(struct unpacking *job, struct archive_entry *entry, json_t **node)
{
    if (archive_entry_hardlink(entry)) {
        SCOPE(scope);
        json_t *directory = NULL;
        const char *name = NULL;
        if (!locate(job, &scope, archive_entry_hardlink(entry), &directory, &name))
            return false;
        json_t *target = name ? json_object_get(directory, name) : NULL;
        if (!target || json_is_object(target) || archive_entry_size(entry) > 0)
            return refuse(job, "a hard link that does not stand for an earlier file");
        *node = json_incref(target);
        return true;
    }

    const char *target = archive_entry_symlink(entry);
    switch (archive_entry_filetype(entry)) {
    case AE_IFREG:
        return hash_member(job, archive_entry_size(entry), node);
    case AE_IFDIR:
        *node = json_object();
        return true;
    case AE_IFLNK:
        if (!spend_name(job, target ? target : ""))
            return false;
        *node = json_string_nocheck(target ? target : "");
        return true;
    default:
        *node = json_null();
        return true;
    }
}

/* A later member replaces an earlier one of the same name. */
static bool extract(struct unpacking *job, struct archive_entry *entry)
{
    SCOPE(scope);
    json_t *directory = NULL;
    json_t *node = NULL;
    const char *name = NULL;
    if (!locate(job, &scope, archive_entry_pathname(entry), &directory, &name) ||
        !make_node(job, entry, &node))
        return false;
    scope_json(&scope, node);

    const json_t *earlier = name ? json_object_get(directory, name) : job->root;
    if (json_is_object(earlier) && json_is_object(node))
        return true;
    if (!name || json_object_size(earlier) > 0)
        return refuse(job, "a directory of that name is in the way");
    json_object_set_nocheck(directory, name, node);
    return true;
}

static bool extract_all(struct unpacking *job)
{
    for (;;) {
        struct archive_entry *entry;
        const int status = archive_read_next_header(job->archive, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        /* The warning that a name cannot be converted is expected: see locale_for. */
        const char *cause = archive_error_string(job->archive);
        if (status != ARCHIVE_OK && !(status == ARCHIVE_WARN && cause && strstr(cause, "convert")))
            return refuse(job, cause);
        if (!extract(job, entry)) {
            const char *name = archive_entry_pathname(entry);
            return name ? error_wrap(job->err, "%.300s", name) : false;
        }
    }
}

/* A node, and the directories above it. */
struct position {
    json_t *node;
    const struct position *parent;
};

/* Moves from a symbolic link to what it leads to. Anything else stays put. */
static bool follow(struct unpacking *job, struct scope *scope, const struct position **at,
                   int *links)
{
    const char *target = json_string_value((*at)->node);
    if (!target)
        return true;
    if (++*links > MOST_LINKS)
        return refuse(job, LISTING_LOOP);
    if (!spend_name(job, target))
        return false;

    char *rest = scope_text(scope, bytes_of(target));
    *at = *target == '/' ? NULL : (*at)->parent;
    for (const char *part; *at && (part = strsep(&rest, "/"));) {
        if (!*target || !json_is_object((*at)->node))
            return refuse(job, LISTING_BROKEN);
        if (strcmp(part, "..") == 0) {
            *at = (*at)->parent;
        } else if (*part && strcmp(part, ".") != 0) {
            struct position *below = SCOPE_NEW(scope, struct position);
            *below = (struct position){json_object_get((*at)->node, part), *at};
            *at = below;
            if (!below->node)
                return refuse(job, LISTING_BROKEN);
            if (!follow(job, scope, at, links))
                return false;
        }
    }
    return *at || error_set(job->err, ERROR_INPUT, "a link that leads out of the archive");
}

/* `trail` is the way that the walk came, which after a link is not `at`'s chain of parents. */
static bool list(struct unpacking *job, const struct position *at, const struct position *trail,
                 const char *path)
{
    SCOPE(scope);
    struct listing *listing = job->listing;
    int links = 0;
    if (!spend_name(job, path) || !follow(job, &scope, &at, &links))
        return error_wrap(job->err, "%.300s", path);

    if (json_is_integer(at->node)) {
        struct listed_file file = ((const struct listed_file *)buffer_bytes(&job->contents)
                                       .data)[json_integer_value(at->node)];
        file.path = scope_text(listing->scope, bytes_of(path));
        buffer_append(&listing->files, &file, sizeof file);
        return true;
    }
    if (!json_is_object(at->node))
        return error_set(job->err, ERROR_INPUT, "%s: " LISTING_SPECIAL, path);
    if (links && listing->skips_linked_directories)
        return true;
    for (const struct position *above = trail; above; above = above->parent)
        if (above->node == at->node)
            return error_set(job->err, ERROR_INPUT, "%s: " LISTING_LOOP, path);

    const char *name;
    json_t *child;
    json_object_foreach (at->node, name, child)
        if (!listing_skips(listing, name) &&
            !list(job, &(struct position){child, at}, &(struct position){at->node, trail},
                  listing_join(&scope, path, name)))
            return false;
    return true;
}

static bool open_archive(struct unpacking *job, struct scope *scope, const char *path)
{
    if (!stream_open(scope, path, &job->stream, job->err))
        return false;
    archive_read_support_format_tar(job->archive);
    archive_read_support_format_zip_seekable(job->archive);
    const int status = job->stream
                           ? archive_read_open(job->archive, job->stream, NULL, stream_read, NULL)
                           : archive_read_open_filename(job->archive, path, LISTING_BLOCK);
    return status == ARCHIVE_OK ||
           error_set(job->err, ERROR_INPUT, "cannot be read as a tar or zip archive: %s",
                     archive_error_string(job->archive));
}

/* The compression's checksum comes after the tar's last member, so read on to it. */
static bool verify_rest(struct unpacking *job)
{
    const void *data;
    for (ssize_t size; job->stream && (size = stream_read(job->archive, job->stream, &data));) {
        if (size < 0)
            return refuse(job, archive_error_string(job->archive));
        if (!spend(job, &job->bytes_left, (uint64_t)size))
            return false;
    }
    return true;
}

/*
 * libarchive converts names to the thread's character set, and composes their accents, which tar
 * does not. Where it cannot convert, it keeps a tar's names as they are, but loses a zip's.
 */
static locale_t locale_for(const char *path)
{
    char magic[4];
    FILE *file = fopen(path, "re");
    const bool is_zip = file && fread(magic, 4, 1, file) == 1 && memcmp(magic, "PK\3\4", 4) == 0;
    if (file)
        fclose(file);
    return newlocale(LC_CTYPE_MASK, is_zip ? "C.UTF-8" : "C", NULL);
}

bool listing_of_archive(struct listing *listing, const char *path, uint64_t size, struct error *err)
{
    const locale_t locale = locale_for(path);
    if (!locale)
        return error_errno(err, ERROR_SYSTEM, "cannot use the locale C.UTF-8");
    const locale_t before = uselocale(locale);

    SCOPE(scope);
    struct unpacking job = {listing,
                            .archive = archive_read_new(),
                            .digest = EVP_MD_CTX_new(),
                            .root = scope_json(&scope, json_object()),
                            .contents.scope = &scope,
                            .bytes_left = BYTES_ALLOWED + BYTES_PER_BYTE * size,
                            .steps_left = STEPS_ALLOWED + STEPS_PER_BYTE * size,
                            .err = err};
    progress_expect(listing->progress, size);
    const bool ok = open_archive(&job, &scope, path) && extract_all(&job) && verify_rest(&job) &&
                    list(&job, &(struct position){.node = job.root}, NULL, "");

    EVP_MD_CTX_free(job.digest);
    archive_read_free(job.archive);
    uselocale(before);
    freelocale(locale);
    return ok;
}
