#include "content/content.h"

#include "content/cache.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct listed_file *)a)->path, ((const struct listed_file *)b)->path);
}

static int by_digest(const void *a, const void *b)
{
    return memcmp(((const struct listed_file *)a)->digest, ((const struct listed_file *)b)->digest,
                  ID_SIZE);
}

static void add_hex(struct buffer *out, const unsigned char *digest, size_t size)
{
    hex_encode((struct bytes){(const char *)digest, size}, buffer_reserve(out, 2 * size));
    out->size += 2 * size;
}

/* As GNU sha256sum writes it: a backslash in front says that the name has escapes. */
static void add_sha256sum_line(struct buffer *out, const struct listed_file *file)
{
    static const char escaped[] = "\\\n\r";
    if (strpbrk(file->path, escaped))
        buffer_add_char(out, '\\');
    add_hex(out, file->digest, ID_SIZE);
    buffer_add(out, "  ");
    for (const char *c = file->path; *c; c++) {
        if (strchr(escaped, *c))
            buffer_add(out, *c == '\n' ? "\\n" : *c == '\r' ? "\\r" : "\\\\");
        else
            buffer_add_char(out, *c);
    }
    buffer_add_char(out, '\n');
}

static void add_sha1(struct buffer *out, const struct listed_file *file)
{
    add_hex(out, file->digest, SHA_DIGEST_LENGTH);
}

/* A tree's ID is the digest of what `add` writes for each of its files, in order. */
static const struct scheme {
    const char *name;
    const char *algorithm;
    const char *file_prefix; /* NULL if a lone file can only be an archive */
    const char *tree_prefix;
    int (*order)(const void *, const void *);
    void (*add)(struct buffer *, const struct listed_file *);
    bool skips_dotted;
    bool skips_linked_directories;
    bool may_be_empty;
    bool uses_cache;
} schemes[] = {
    {"expid", "SHA256", "sha256:", "tree-sha256:", .order = by_path, .add = add_sha256sum_line,
     .uses_cache = true},
    {"clgen", "SHA1", NULL, "", .order = by_digest, .add = add_sha1, .skips_dotted = true,
     .skips_linked_directories = true, .may_be_empty = true},
};

static const char *spell(struct scope *scope, const char *prefix, const struct listing *listing,
                         const unsigned char *digest)
{
    struct buffer id = {.scope = scope};
    buffer_add(&id, prefix);
    add_hex(&id, digest, (size_t)EVP_MD_get_size(listing->algorithm));
    return buffer_text(&id);
}

static bool digest_tree(const struct scheme *scheme, struct listing *listing, unsigned char *digest,
                        struct error *err)
{
    const size_t count = listing_count(listing);
    if (count == 0 && !scheme->may_be_empty && !listing->options->may_be_empty)
        return error_set(err, ERROR_INPUT, "it holds no files, so it would identify nothing");
    if (count > 0)
        qsort(listing_files(listing), count, sizeof(struct listed_file), scheme->order);

    struct buffer text = {.scope = listing->scope};
    for (size_t i = 0; i < count; i++)
        scheme->add(&text, &listing_files(listing)[i]);
    return EVP_Digest(text.data, text.size, digest, NULL, listing->algorithm, NULL) ||
           error_set(err, ERROR_SYSTEM, "OpenSSL cannot hash it");
}

static bool digest_directory(const struct scheme *scheme, struct listing *listing, const char *path,
                             unsigned char *digest, struct error *err)
{
    if (!listing_of_directory(listing, path, err))
        return false;
    const struct digest_cache cache = digest_cache_open(listing->scope, path, listing);
    if (digest_cache_recall_tree(&cache, digest))
        return true;
    if (!listing_hash(listing, &cache, err) || !digest_tree(scheme, listing, digest, err))
        return false;
    digest_cache_save_tree(&cache, listing, digest);
    return true;
}

static bool digest_file(struct listing *listing, const char *path, const struct stat *status,
                        unsigned char *digest, struct error *err)
{
    const struct listed_file file = listed_file_of(path, status);
    buffer_append(&listing->files, &file, sizeof file);
    const struct digest_cache cache = digest_cache_open(listing->scope, path, listing);
    if (!listing_hash(listing, &cache, err))
        return false;
    memcpy(digest, listing_files(listing)->digest, ID_SIZE);
    return true;
}

static bool identify(struct scope *scope, const struct scheme *scheme, struct listing *listing,
                     const char *path, bool unpack, const char **id, struct error *err)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_errno(err, ERROR_INPUT, "cannot be read");

    unsigned char digest[ID_SIZE];
    const char *prefix = scheme->tree_prefix;
    bool ok;
    if (S_ISDIR(status.st_mode)) {
        ok = digest_directory(scheme, listing, path, digest, err);
    } else if (!S_ISREG(status.st_mode)) {
        return error_set(err, ERROR_INPUT, LISTING_SPECIAL);
    } else if (unpack || !scheme->file_prefix) {
        ok = listing_of_archive(listing, path, (uint64_t)status.st_size, err) &&
             digest_tree(scheme, listing, digest, err);
    } else {
        ok = digest_file(listing, path, &status, digest, err);
        prefix = scheme->file_prefix;
    }
    *id = ok ? spell(scope, prefix, listing, digest) : NULL;
    return ok;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *digest_gaps(struct scope *scope, struct listing *listing)
{
    const char **paths = (const char **)listing->gaps.data;
    const size_t count = listing->gaps.size / sizeof *paths;
    if (!count)
        return NULL;
    qsort(paths, count, sizeof *paths, by_text);
    struct buffer text = {.scope = listing->scope};
    for (size_t i = 0; i < count; i++)
        buffer_append(&text, paths[i], strlen(paths[i]) + 1);
    const struct id digest = id_of(buffer_bytes(&text));
    return scope_format(scope, "sha256:%s", id_hex(&digest).text);
}

static void release_algorithm(void *algorithm)
{
    EVP_MD_free(algorithm);
}

bool content_identify(struct scope *scope, const char *path, const struct content_options *options,
                      struct content *content, struct error *err)
{
    const struct scheme *scheme = schemes;
    while (options->scheme && strcmp(scheme->name, options->scheme) != 0)
        if (++scheme == schemes + ARRAY_LEN(schemes))
            return error_set(err, ERROR_INPUT, "unknown scheme '%s'; there are expid and clgen",
                             options->scheme);

    if (path[0] != '/' && strstr(path, "://"))
        return error_set(err, ERROR_INPUT,
                         "only local paths can be hashed here; for a URL, Python's "
                         "expid.content_id(URL) gives the ID, which --content-id takes");

    SCOPE(scratch);
    struct listing listing = {
        .scope = &scratch,
        .algorithm =
            scope_adopt(&scratch, EVP_MD_fetch(NULL, scheme->algorithm, NULL), release_algorithm),
        .options = options,
        .uses_cache = scheme->uses_cache,
        .skips_dotted = scheme->skips_dotted,
        .skips_linked_directories = scheme->skips_linked_directories,
        .progress = options->show_progress ? progress_start(&scratch, "hashing") : NULL,
        .root = AT_FDCWD,
        .files.scope = &scratch,
        .gaps.scope = &scratch,
    };
    if (!listing.algorithm)
        return error_set(err, ERROR_SYSTEM, "OpenSSL does not offer %s", scheme->algorithm);

    *content = (struct content){0};
    if (!identify(scope, scheme, &listing, path, options->unpack, &content->id, err))
        return error_wrap(err, "%s", path);
    content->gaps = digest_gaps(scope, &listing);
    content->files = listing_count(&listing);
    content->bytes = listing_bytes(&listing);
    return true;
}
