#include "cli/launch/location.h"

#include "cli/launch/seal.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "config/members.h"
#include "content/content.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

/* The bytes of a directory's files and links, until there are `enough`; -1 if some are hidden. */
static json_int_t size_of_tree(const char *directory, json_int_t enough)
{
    const int how = FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR;
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, how, NULL);
    if (!walk)
        return -1;
    json_int_t bytes = 0;
    for (const FTSENT *entry; bytes >= 0 && bytes < enough && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            bytes += entry->fts_statp->st_size;
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS)
            bytes = -1;
    fts_close(walk);
    return bytes;
}

bool location_is_local(const char *uri)
{
    return uri && uri[0] == '/';
}

bool location_is_gone(const char *uri)
{
    struct stat status;
    if (!location_is_local(uri))
        return false;
    if (stat(uri, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return S_ISDIR(status.st_mode) && size_of_tree(uri, 1) == 0;
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Whether a path goes on with a slash, the 12 digits that name a run or a claim, and no more. */
static bool is_short_id(const char *at)
{
    return at[0] == '/' && strspn(at + 1, "0123456789abcdef") == 12 && (at[13] == '/' || !at[13]);
}

/* Where the directory RUN/CLAIM ends in a path, or NULL if it is not in one. */
static const char *end_of_attempt_directory(const char *path)
{
    const char *end = NULL;
    for (const char *at = path; at; at = strchr(at + 1, '/'))
        if (is_short_id(at) && is_short_id(at + 13))
            end = at + 26;
    return end;
}

/* Whether a link at or below the path leads out of RUN/CLAIM. Trackers link to their logs. */
static bool links_out(const char *path)
{
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool leaves = false;
    for (const FTSENT *entry; walk && !leaves && (entry = fts_read(walk));) {
        SCOPE(scope);
        leaves = (entry->fts_info == FTS_F && entry->fts_statp->st_nlink > 1) ||
                 ((entry->fts_info == FTS_SL || entry->fts_level == 0) &&
                  !name_matches(entry->fts_name, LOCATION_LOGS) &&
                  !end_of_attempt_directory(path_resolve(&scope, "/", entry->fts_path)));
    }
    if (walk)
        fts_close(walk);
    return leaves;
}

const char *location_digest_if_shared(struct scope *scope, const char *uri)
{
    struct content content;
    struct error ignored;
    return location_is_local(uri) && (!end_of_attempt_directory(uri) || links_out(uri)) &&
                   content_identify(scope, uri, &(struct content_options){0}, &content, &ignored)
               ? content.id
               : NULL;
}

static bool is_overwritten(const char *uri, const char *digest)
{
    SCOPE(scope);
    const char *now = digest && name_matches(digest, "?(tree-)sha256:*")
                          ? location_digest_if_shared(&scope, uri)
                          : NULL;
    return now && strcmp(now, digest) != 0;
}

/* Another place may hold a later result, and is pinned by the record's digest. */
static bool is_edited(const char *uri)
{
    return location_is_local(uri) && end_of_attempt_directory(uri) && seal_is_broken(uri);
}

static bool sees_attempt_directory(const char *path)
{
    SCOPE(scope);
    const char *end = end_of_attempt_directory(path);
    return end && is_directory(scope_text(&scope, (struct bytes){path, (size_t)(end - path)}));
}

enum presence location_look(const char *uri)
{
    if (!location_is_gone(uri))
        return !location_is_local(uri) || access(uri, R_OK) == 0 ? PRESENCE_THERE
                                                                 : PRESENCE_UNKNOWN;
    return is_directory(uri) || sees_attempt_directory(uri) ? PRESENCE_GONE : PRESENCE_UNKNOWN;
}

static bool shows_nothing(const char *directory)
{
    DIR *listing = opendir(directory);
    if (!listing)
        return access(directory, X_OK) != 0;
    const struct dirent *entry;
    do
        entry = readdir(listing);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    closedir(listing);
    return !entry;
}

const char *location_unseen_root(struct scope *scope, const char *uri)
{
    while (location_is_local(uri)) {
        const char *parent =
            scope_text(scope, (struct bytes){uri, (size_t)(strrchr(uri, '/') - uri)});
        if (!*parent || !shows_nothing(parent))
            break;
        uri = parent;
    }
    return uri;
}

bool location_choose(json_t *result, json_t *gone, json_t *unseen)
{
    SCOPE(scope);
    json_t *places = scope_json(&scope, json_pack("[O]", json_object_get(result, "uri")));
    json_t *chosen = NULL, *place;
    size_t index;
    json_array_extend(places, json_object_get(result, "copies"));
    json_array_foreach (places, index, place) {
        const char *uri = json_string_value(place);
        const enum presence presence =
            is_overwritten(uri, member_text(result, "digest")) || is_edited(uri)
                ? PRESENCE_GONE
                : location_look(uri);
        if (presence == PRESENCE_GONE)
            json_array_append(gone, place);
        if (presence != PRESENCE_THERE)
            json_array_append_new(unseen, json_string(location_unseen_root(&scope, uri)));
        else if (location_is_local(uri))
            return json_object_set(result, "uri", place) == 0;
        else if (!chosen)
            chosen = place;
    }
    return json_object_set(result, "uri", chosen) == 0;
}

json_int_t location_size(const char *directory)
{
    return size_of_tree(directory, INT64_MAX);
}

/* The time of the newest file at or below `path` that is no log, and is not in `except`. */
static struct timespec newest_in(const char *path, const char *except)
{
    struct timespec newest = {0};
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F && !(except && path_is_within(entry->fts_path, except)) &&
            !name_matches(entry->fts_name, LOCATION_LOGS) &&
            inputs_is_after(&entry->fts_statp->st_mtim, &newest))
            newest = entry->fts_statp->st_mtim;
    if (walk)
        fts_close(walk);
    return newest;
}

bool location_has_grown(const char *uri, struct timespec since)
{
    if (!location_is_local(uri) || !since.tv_sec)
        return false;
    const struct timespec newest = newest_in(uri, NULL);
    return inputs_is_after(&newest, &since);
}

bool location_ends_with(const char *directory, const char *checkpoint, struct timespec recorded)
{
    if (!location_is_local(checkpoint))
        return false;
    const struct timespec saved = newest_in(checkpoint, NULL),
                          rest = newest_in(directory, checkpoint);
    return inputs_is_after(&saved, &rest) &&
           (!recorded.tv_sec || inputs_is_after(&recorded, &saved));
}
