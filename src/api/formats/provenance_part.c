#include "api/formats/provenance_part.h"

#include "config/formats/json.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/secrets/command.h"
#include "identity/secrets/leaks.h"
#include "identity/secrets/secrets.h"

#include <stdlib.h>

enum shape {
    SHAPE_RECORD, /* an object with known members */
    SHAPE_MAP,    /* an object of texts */
    SHAPE_CONFIG,
    SHAPE_TEXT,
};

/* clang-format off */
#define RECORD(...) SHAPE_RECORD, (const struct member[]){__VA_ARGS__, {0}}
#define NEEDS(name, takes) {name, (takes) | MEMBER_REQUIRED}

static const struct part {
    const char *name;
    enum shape shape;
    const struct member *members;
} parts[] = {
    {"git", RECORD({"remote", MEMBER_TEXT}, NEEDS("commit", MEMBER_TEXT), {"branch", MEMBER_TEXT},
                   NEEDS("dirty", MEMBER_BOOLEAN))},
    {"launch", RECORD(NEEDS("command", MEMBER_ARRAY), NEEDS("root", MEMBER_TEXT),
                      NEEDS("directory", MEMBER_TEXT), {"ranks", MEMBER_COUNT},
                      {"configs", MEMBER_OBJECT}, {"python_path", MEMBER_ARRAY})},
    {"changes", RECORD({"path", MEMBER_TEXT}, NEEDS("digest", MEMBER_TEXT), {"uncommitted", MEMBER_ARRAY},
                       {"left_out", MEMBER_ARRAY})},
    {"trackers", RECORD({"name", MEMBER_TEXT}, {"id", MEMBER_TEXT}, {"url", MEMBER_TEXT})},
    {"files", SHAPE_MAP, NULL},
    {"variables", SHAPE_MAP, NULL},
    {"packages", SHAPE_MAP, NULL},
    {"machine", SHAPE_MAP, NULL},
    {"job", SHAPE_MAP, NULL},
    {"data", SHAPE_MAP, NULL},
    {"corpus", SHAPE_CONFIG, NULL},
    {"config", SHAPE_CONFIG, NULL},
    {"patch", SHAPE_TEXT, NULL},
};
/* clang-format on */

static const struct part *part_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (strcmp(parts[i].name, name) == 0)
            return &parts[i];
    return NULL;
}

static bool check_string(const json_t *value, const struct place *place, struct error *err)
{
    return member_check(value, MEMBER_STRING | MEMBER_REQUIRED, place, err) &&
           (strlen(json_string_value(value)) == json_string_length(value) ||
            error_at(err, place, "must not hold a NUL"));
}

/* Whatever an array or an object holds must be a string. */
static bool check_strings_in(const json_t *container, const struct place *place, struct error *err)
{
    const char *key;
    size_t index;
    json_t *value;
    json_object_foreach ((json_t *)container, key, value)
        if (!check_string(value, PLACE_KEY(place, key), err))
            return false;
    json_array_foreach (container, index, value)
        if (!check_string(value, PLACE_INDEX(place, index), err))
            return false;
    return true;
}

bool part_check(const char *name, const json_t *value, const struct place *place, struct error *err)
{
    const struct part *part = part_named(name);
    if (!part)
        return error_at(err, place, "is no part of a provenance");
    if (part->shape == SHAPE_TEXT)
        return check_string(value, place, err);
    if (part->shape != SHAPE_RECORD)
        return member_check(value, MEMBER_OBJECT | MEMBER_REQUIRED, place, err) &&
               (part->shape == SHAPE_CONFIG || check_strings_in(value, place, err));

    if (!members_check(value, part->members, place, err))
        return false;
    for (const struct member *member = part->members; member->name; member++)
        if (!check_strings_in(member_get(value, member->name), PLACE_KEY(place, member->name), err))
            return false;
    return true;
}

/*
 * Masking can join two pieces of a text into something that looks like another secret. An import
 * refuses a text that masking would change, so what is stored must be a text that it leaves alone.
 * `previous` is the word before it on a command line, or NULL if it is not on one.
 */
static const char *mask_fully(struct scope *scope, const struct profile *profile,
                              const char *previous, const char *text)
{
    for (int round = 0; round < 4; round++) {
        const struct bytes masked = secrets_hide_text(
            scope, profile,
            previous ? command_mask_word(scope, profile, previous, text, DOUBT_MASKED)
                     : bytes_of(text));
        if (bytes_are(masked, text))
            return text;
        text = scope_text(scope, masked);
    }
    return "***";
}

/*
 * A new reference. Keys are names of files and packages, and not of fields, so a file that is
 * called `credentials` keeps its digest. An array is taken for a command line.
 */
static json_t *mask_strings(const struct profile *profile, const json_t *value)
{
    SCOPE(scope);
    if (json_is_string(value))
        return json_string(mask_fully(&scope, profile, NULL, json_string_value(value)));
    if (!tree_is_container(value))
        return json_deep_copy(value);

    json_t *masked = json_is_array(value) ? json_array() : json_object(), *inner;
    const char *key, *previous = "";
    size_t index;
    json_object_foreach ((json_t *)value, key, inner)
        if (!json_is_null(inner))
            json_object_set_new(masked, mask_fully(&scope, profile, NULL, key),
                                mask_strings(profile, inner));
    json_array_foreach (value, index, inner) {
        previous = mask_fully(&scope, profile, previous, json_string_value(inner));
        json_array_append_new(masked, json_string(previous));
    }
    return masked;
}

/* The corpus config that a config of this kind is a section of, or that it holds; or NULL. */
static json_t *corpus_with(struct scope *scope, const char *kind, json_t *config)
{
    const char *section = strcmp(kind, "encoded") == 0        ? "encoder"
                          : strcmp(kind, "preprocessed") == 0 ? "preprocessing"
                                                              : NULL;
    return section ? scope_json(scope, json_pack("{s:O}", section, config))
                   : member_get(config, "corpus");
}

/* Here a key is a variable's name, which may say that its value is a secret. */
static json_t *mask_variables(struct scope *scope, const struct profile *profile, json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach (variables, name, value) {
        json_t *words =
            scope_json(scope, json_pack("{s:[s,s]}", "words", name, json_string_value(value)));
        secrets_scrub(profile, words);
        json_object_set(variables, name, json_array_get(member_get(words, "words"), 1));
    }
    return variables;
}

json_t *part_scrub(struct scope *scope, const struct profile *profile, const char *kind,
                   const char *name, const json_t *value)
{
    if (strcmp(name, "variables") == 0 || strcmp(name, "job") == 0)
        return mask_variables(scope, profile, scope_json(scope, mask_strings(profile, value)));
    if (part_named(name)->shape != SHAPE_CONFIG)
        return scope_json(scope, mask_strings(profile, value));

    json_t *config = scope_json(scope, json_deep_copy(value));
    json_t *corpus = strcmp(name, "corpus") == 0 ? config : corpus_with(scope, kind, config);
    if (json_is_object(corpus))
        secrets_scrub_config(profile, "corpus", corpus);
    secrets_scrub_config(profile, kind, config);
    return config;
}

bool part_check_exported(const struct catalog *catalog, const char *name, struct bytes text,
                         struct error *err)
{
    SCOPE(scope);
    const struct place *place = PLACE_KEY(NULL, "content");
    const struct profile *profile = catalog_find(catalog, DEFAULT_PROFILE);
    json_t *value;
    if (text.size > PART_MAX_SIZE)
        return error_at(err, place, "may have at most %zu MiB", (size_t)(PART_MAX_SIZE / MIB));
    if (!json_read(&scope, text, &value, err))
        return place_blame(err, place);
    if (!part_check(name, value, place, err))
        return false;
    if (part_named(name)->shape == SHAPE_CONFIG)
        return leaks_check_record(catalog, value, NULL, err) || error_wrap(err, "/content");
    return json_equal(part_scrub(&scope, profile, "model", name, value), value) ||
           error_at(err, place, "carries a credential, which expid never stores");
}

/* A config is kept as it was given, since the order of its keys may count, and 1.0 is not 1. */
bool part_print(struct scope *scope, const char *name, const json_t *value,
                const struct place *place, const char **text, struct error *err)
{
    const size_t order = part_named(name)->shape == SHAPE_CONFIG ? 0 : JSON_SORT_KEYS;
    *text = scope_dump(scope, value, JSON_COMPACT | JSON_ENCODE_ANY | order);
    return (*text && strlen(*text) <= PART_MAX_SIZE) ||
           error_at(err, place, "may have at most %zu MiB", (size_t)(PART_MAX_SIZE / MIB));
}
