#include "identity/profile/catalog.h"

#include "base/asset.h"
#include "config/canonical.h"
#include "config/formats/json.h"
#include "config/tree.h"
#include "identity/label.h"
#include "identity/profile/profile.h"

#include <stdlib.h>

#define BUILT_IN_DIRECTORY "src/profiles/"

enum {
    LONGEST_CHAIN = 16,
    DEEPEST_PROFILE = 64, /* so that an export, which nests it further, can be read */
    /* Each model's schedule is stored with a hash of the rules that judged it. Raise this number
     * with any change to the code that judges or stores them, so that the stored ones are not used.
     */
    JUDGE_VERSION = 4,
};

struct catalog {
    struct profile *profiles; /* in order of name */
    size_t count;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct profile *)a)->name, ((const struct profile *)b)->name);
}

const struct profile *catalog_find(const struct catalog *catalog, const char *name)
{
    return bsearch(&(struct profile){.name = name}, catalog->profiles, catalog->count,
                   sizeof *catalog->profiles, compare_names);
}

const struct profile *catalog_nth(const struct catalog *catalog, size_t index)
{
    return index < catalog->count ? &catalog->profiles[index] : NULL;
}

bool catalog_require(const struct catalog *catalog, const char *name,
                     const struct profile **profile, struct error *err)
{
    *profile = catalog_find(catalog, name);
    if (*profile)
        return true;
    if (!label_check(name, "a profile's name", NULL, err))
        return false;
    SCOPE(scope);
    struct buffer known = {.scope = &scope};
    for (size_t i = 0; i < catalog->count; i++)
        buffer_format(&known, "%s%s", i ? ", " : "", catalog->profiles[i].name);
    return error_set(err, ERROR_NOT_FOUND, "there is no profile '%s'; the profiles are: %s", name,
                     buffer_text(&known));
}

/* The hash of one profile's own text. compile_all mixes in its parent's. */
static uint64_t rules_hash_of(struct bytes text)
{
    uint64_t hash;
    memcpy(&hash, id_of(text).digest, sizeof hash);
    return hash + JUDGE_VERSION;
}

/* These were built in from the first release, so no team can have stored them. Never add to the
 * list: a team may have stored any other name, and its profile must keep giving the same IDs. */
static bool is_reserved(const char *name)
{
    static const char *const names[] = {"clgen",     "default",      "lightning",  "lingvo",
                                        "mmengine",  "nanogpt",      "timm",       "torchtitan",
                                        "torchtune", "transformers", "ultralytics"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static const char *name_of(struct scope *scope, const struct asset *asset)
{
    const char *file = asset->path + strlen(BUILT_IN_DIRECTORY);
    return scope_text(scope, (struct bytes){file, strcspn(file, ".")});
}

json_t *catalog_built_in_names(struct scope *scope)
{
    json_t *names = scope_json(scope, json_array());
    for (const struct asset *asset = NULL; (asset = asset_next(BUILT_IN_DIRECTORY, asset));)
        json_array_append_new(names, json_string(name_of(scope, asset)));
    return names;
}

bool catalog_hides_built_in(const struct catalog *catalog, const char *name)
{
    SCOPE(scope);
    const struct profile *profile = catalog_find(catalog, name);
    return profile && !profile->is_built_in &&
           asset_next(scope_format(&scope, BUILT_IN_DIRECTORY "%s.json", name), NULL);
}

static bool add_built_in(struct scope *scope, struct catalog *catalog, const struct asset *asset,
                         struct error *err)
{
    json_t *document;
    if (!json_read(scope, asset->content, &document, err))
        return error_wrap(err, "%s", asset->path);
    catalog->profiles[catalog->count++] = (struct profile){
        .name = name_of(scope, asset),
        .document = document,
        .is_built_in = true,
        .schedule_rules_hash = rules_hash_of(asset->content),
    };
    return true;
}

static bool add_stored(struct scope *scope, struct catalog *catalog, const char *name,
                       const json_t *document, struct error *err)
{
    if (!label_check(name, "a profile's name", NULL, err))
        return false;
    SCOPE(passing);
    if (is_reserved(name))
        return error_set(err, ERROR_CONFLICT,
                         "'%s' is a built-in profile; extend it under another name", name);
    const struct bytes text = canonical_bytes(&passing, document);
    if (text.size > PROFILE_MAX_TEXT)
        return error_set(err, ERROR_TOO_LARGE, "the profile '%s' is larger than %zu MiB", name,
                         PROFILE_MAX_TEXT / MIB);
    if (tree_depth(document) > DEEPEST_PROFILE)
        return error_set(err, ERROR_INPUT, "the profile '%s' is nested more than %d levels deep",
                         name, DEEPEST_PROFILE);
    catalog->profiles[catalog->count++] = (struct profile){
        .name = scope_text(scope, bytes_of(name)),
        .document = scope_json(scope, json_deep_copy(document)),
        .schedule_rules_hash = rules_hash_of(text),
    };
    return true;
}

static bool find_parent(const struct catalog *catalog, struct profile *profile, struct error *err)
{
    const char *name;
    profile->catalog = catalog;
    if (!profile_check(profile->document, &name, err))
        return false;
    if (profile->is_built_in && !is_reserved(name))
        return error_at(err, PLACE_KEY(NULL, "extends"), "names a profile that a team's may hide");
    if (strcmp(profile->name, DEFAULT_PROFILE) == 0 ||
        catalog_require(catalog, name, &profile->parent, err))
        return true;
    err->code = ERROR_INPUT;
    return place_blame(err, PLACE_KEY(NULL, "extends"));
}

static bool measure_depth(struct profile *profile, struct error *err)
{
    for (const struct profile *above = profile; above; above = above->parent)
        if (++profile->depth > LONGEST_CHAIN)
            return error_at(err, PLACE_KEY(NULL, "extends"),
                            "leads in a circle, or through more than %d profiles", LONGEST_CHAIN);
    return true;
}

static bool blame(const struct profile *profile, struct error *err)
{
    return error_wrap(err, "profile '%s'", profile->name);
}

static bool compile_all(struct scope *scope, struct catalog *catalog, struct error *err)
{
    struct profile *const end = catalog->profiles + catalog->count;
    for (struct profile *profile = catalog->profiles; profile < end; profile++)
        if (!find_parent(catalog, profile, err))
            return blame(profile, err);
    for (struct profile *profile = catalog->profiles; profile < end; profile++)
        if (!measure_depth(profile, err))
            return blame(profile, err);

    for (size_t depth = 1; depth <= LONGEST_CHAIN; depth++) {
        for (struct profile *profile = catalog->profiles; profile < end; profile++) {
            if (profile->depth != depth)
                continue;
            if (!profile_compile(scope, profile, err))
                return blame(profile, err);
            if (profile->parent)
                profile->schedule_rules_hash += 31 * profile->parent->schedule_rules_hash;
        }
    }
    return true;
}

bool catalog_open(struct scope *scope, const json_t *documents, const struct catalog **catalog,
                  struct error *err)
{
    size_t count = json_object_size(documents);
    for (const struct asset *asset = NULL; (asset = asset_next(BUILT_IN_DIRECTORY, asset));)
        count++;
    struct catalog *opened = SCOPE_NEW(scope, struct catalog);
    opened->profiles = SCOPE_ARRAY(scope, struct profile, count);
    *catalog = opened;

    for (const struct asset *asset = NULL; (asset = asset_next(BUILT_IN_DIRECTORY, asset));)
        if (!json_object_get(documents, name_of(scope, asset)) &&
            !add_built_in(scope, opened, asset, err))
            return false;
    const char *name;
    const json_t *document;
    json_object_foreach ((json_t *)documents, name, document)
        if (!add_stored(scope, opened, name, document, err))
            return false;

    qsort(opened->profiles, opened->count, sizeof *opened->profiles, compare_names);
    return compile_all(scope, opened, err);
}
