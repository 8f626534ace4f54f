#include "cli/launch/seal.h"

#include "base/digest.h"
#include "base/file.h"
#include "cli/launch/location.h"
#include "cli/project/paths.h"
#include "content/content.h"

#include <fts.h>
#include <sys/stat.h>

#define STAMP "stamp:"

static const char *place_of_seal(struct scope *scope, const char *path)
{
    const char *cache = content_cache_directory(scope);
    const struct id key = id_of(bytes_of(path_resolve(scope, "/", path)));
    return cache ? scope_format(scope, "%s/seals/%s", cache, id_hex(&key).text) : NULL;
}

static const char *digest_of(struct scope *scope, const char *path)
{
    struct content content;
    struct error ignored;
    return path_is_file(path) &&
                   content_identify(scope, path, &(struct content_options){0}, &content, &ignored)
               ? content.id
               : NULL;
}

static const char *stamp_of(struct scope *scope, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0
               ? scope_format(scope, STAMP "%jd %jd.%ld", (intmax_t)status.st_size,
                              (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec)
               : NULL;
}

static void make(const char *path, size_t largest_digested)
{
    SCOPE(scope);
    json_t *digests = scope_json(&scope, json_object());
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        SCOPE(scratch);
        /* A Trainer's earlier checkpoints are many times the size of its result. */
        if (entry->fts_level > 0 &&
            (name_matches(entry->fts_name, "@(checkpoint-+([0-9])|wandb|mlruns)") ||
             name_matches(entry->fts_name, LOCATION_LOGS)))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F)
            json_object_set_new(digests, entry->fts_path,
                                json_string((size_t)entry->fts_statp->st_size > largest_digested
                                                ? stamp_of(&scratch, entry->fts_path)
                                                : digest_of(&scratch, entry->fts_path)));
    }
    if (walk)
        fts_close(walk);
    struct error ignored;
    const char *place = place_of_seal(&scope, path), *text = scope_dump(&scope, digests, 0);
    if (place && text)
        file_replace(place, bytes_of(text), &ignored);
}

void seal_make(const char *path)
{
    make(path, SIZE_MAX);
}

void seal_make_quickly(const char *path)
{
    make(path, MIB);
}

bool seal_is_broken(const char *path)
{
    SCOPE(scope);
    const char *place = place_of_seal(&scope, path), *file;
    json_t *digests = place ? scope_json(&scope, json_load_file(place, 0, NULL)) : NULL, *digest;
    json_object_foreach (digests, file, digest) {
        SCOPE(scratch);
        const char *then = json_string_value(digest);
        if (!then)
            continue;
        const char *now = (name_matches(then, STAMP "*") ? stamp_of : digest_of)(&scratch, file);
        if (now && strcmp(now, then) != 0)
            return true;
    }
    return false;
}
