#include "identity/profile/profile.h"

#include "identity/label.h"

enum {
    MOST_KINDS = 32,
    MOST_MARKS = 32,
};

bool profile_check(const json_t *document, const char **parent, struct error *err)
{
    static const struct member members[] = {
        {"description", MEMBER_TEXT},
        {"extends", MEMBER_TEXT},
        {"marks", MEMBER_ARRAY},
        {"descriptors", MEMBER_STRING},
        {"kinds", MEMBER_OBJECT},
        {"incidental", MEMBER_ARRAY},
        {0},
    };
    if (!members_check(document, members, NULL, err))
        return false;
    *parent = member_text(document, "extends");
    *parent = *parent ? *parent : DEFAULT_PROFILE;
    return label_check(*parent, "a profile's name", PLACE_KEY(NULL, "extends"), err);
}

static struct kind_rules *find_kind(const struct profile *profile, const char *kind)
{
    for (size_t i = 0; i < profile->kind_count; i++)
        if (strcmp(profile->kinds[i].kind, kind) == 0)
            return &profile->kinds[i];
    return NULL;
}

const struct ruleset *profile_rules(const struct profile *profile, const char *kind)
{
    const struct kind_rules *found = find_kind(profile, kind);
    return found ? &found->ruleset : &profile->others;
}

const struct ruleset *profile_rules_of_node(const struct profile *profile, const char *kind)
{
    if (strcmp(kind, "preprocessed") == 0 || strcmp(kind, "encoded") == 0)
        return profile_rules(profile, "corpus");
    const bool takes_rules = strcmp(kind, "model") == 0 || !label_is_own_kind(kind);
    return takes_rules ? profile_rules(profile, kind) : NULL;
}

static bool check_kind(const char *kind, const struct place *place, struct error *err)
{
    if (label_is_own_kind(kind) && strcmp(kind, "corpus") != 0 && strcmp(kind, "model") != 0)
        return error_at(err, place,
                        "this kind takes no rules; those for preprocessed and encoded go under "
                        "corpus, and the budget under model");
    return label_check(kind, "a kind", place, err);
}

static bool list_kinds(struct scope *scope, struct profile *profile, const struct profile *parent,
                       const json_t *sections, const struct place *place, struct error *err)
{
    profile->kinds =
        SCOPE_ARRAY(scope, struct kind_rules, parent->kind_count + json_object_size(sections));
    for (size_t i = 0; i < parent->kind_count; i++)
        profile->kinds[profile->kind_count++].kind = parent->kinds[i].kind;

    const char *kind;
    const json_t *section;
    json_object_foreach ((json_t *)sections, kind, section) {
        if (strcmp(kind, "*") == 0 || find_kind(profile, kind))
            continue;
        if (!check_kind(kind, PLACE_KEY(place, kind), err))
            return false;
        profile->kinds[profile->kind_count++].kind = kind;
        if (profile->kind_count > MOST_KINDS)
            return error_at(err, place, "with what it inherits, a profile may have %d kinds",
                            MOST_KINDS);
    }
    return true;
}

static enum origin origin_of(const struct profile *profile)
{
    if (!profile->is_built_in)
        return ORIGIN_TEAM;
    return profile->parent ? ORIGIN_FRAMEWORK : ORIGIN_DEFAULT;
}

static bool read_section(struct scope *scope, const struct profile *profile, const char *kind,
                         struct section *section, struct error *err)
{
    const json_t *object = member_get(member_get(profile->document, "kinds"), kind);
    const struct place *place = PLACE_KEY(PLACE_KEY(NULL, "kinds"), kind);
    *section = (struct section){0};
    if (object && !section_parse(scope, object, place, origin_of(profile), section, err))
        return false;
    const json_t *schema = member_get(object, "schema");
    section->gives_rules |= schema != NULL;
    return !schema || schema_parse(scope, schema, profile->descriptors, PLACE_KEY(place, "schema"),
                                   &section->schema, err);
}

static bool open_descriptors(struct scope *scope, struct profile *profile,
                             const struct profile *parent, struct error *err)
{
    const json_t *own = member_get(profile->document, "descriptors");
    profile->descriptors = parent->descriptors;
    return !own || schema_open_descriptors(scope, own, &profile->descriptors, err);
}

/* A mark is one plain path, or an array of them that must all be present. */
static bool parse_mark(struct scope *scope, const json_t *value, const struct place *place,
                       struct fields *mark, struct error *err)
{
    const bool is_list = json_array_size(value) > 0;
    mark->count = is_list ? json_array_size(value) : 1;
    mark->items = SCOPE_ARRAY(scope, struct path, mark->count);
    for (size_t i = 0; i < mark->count; i++) {
        const json_t *path = is_list ? json_array_get(value, i) : value;
        const struct place *at = is_list ? PLACE_INDEX(place, i) : place;
        if (!member_check(path, MEMBER_TEXT, at, err) ||
            !plain_path_parse(scope, json_string_value(path), at, &mark->items[i], err))
            return false;
    }
    return true;
}

static bool parse_marks(struct scope *scope, struct profile *profile, struct error *err)
{
    const json_t *marks = member_get(profile->document, "marks");
    const struct place *place = PLACE_KEY(NULL, "marks");
    profile->mark_count = json_array_size(marks);
    if (profile->mark_count > MOST_MARKS)
        return error_at(err, place, "a profile may have %d marks", MOST_MARKS);
    profile->marks = SCOPE_ARRAY(scope, struct fields, profile->mark_count);
    for (size_t i = 0; i < profile->mark_count; i++)
        if (!parse_mark(scope, json_array_get(marks, i), PLACE_INDEX(place, i), &profile->marks[i],
                        err))
            return false;
    return true;
}

/* Stored reuse keys rest on these lists, so only a release may change them. */
static bool compile_incidental(struct scope *scope, struct profile *profile, struct error *err)
{
    const struct place *place = PLACE_KEY(NULL, "incidental");
    if (!profile->is_built_in && member_get(profile->document, place->key))
        return error_at(err, place, "only built-in profiles have this; use a clear rule");
    for (const struct profile *it = profile; it; it = it->parent) {
        size_t index;
        json_t *text;
        json_array_foreach (member_get(it->document, place->key), index, text) {
            struct path *path = SCOPE_NEW(scope, struct path);
            if (!path_parse(scope, json_string_value(text), place, path, err))
                return false;
            if (!patterns_add_path(scope, &profile->incidental, path, path))
                return fields_refuse_size(place, err);
        }
    }
    return true;
}

bool profile_compile(struct scope *scope, struct profile *profile, struct error *err)
{
    static const struct profile no_parent = {.others.name = DEFAULT_PROFILE};
    const struct profile *parent = profile->parent ? profile->parent : &no_parent;
    struct section common;
    if (!parse_marks(scope, profile, err) || !compile_incidental(scope, profile, err) ||
        !open_descriptors(scope, profile, parent, err) ||
        !list_kinds(scope, profile, parent, member_get(profile->document, "kinds"),
                    PLACE_KEY(NULL, "kinds"), err) ||
        !read_section(scope, profile, "*", &common, err) ||
        !ruleset_build(scope, profile->name, &(struct section){0}, &common, &parent->others,
                       &profile->others, err))
        return false;

    for (size_t i = 0; i < profile->kind_count; i++) {
        struct kind_rules *rules = &profile->kinds[i];
        struct section own;
        if (!read_section(scope, profile, rules->kind, &own, err) ||
            !ruleset_build(scope, profile->name, &own, &common, profile_rules(parent, rules->kind),
                           &rules->ruleset, err))
            return false;
    }
    return true;
}

const char *profile_name(const struct profile *profile)
{
    return profile->name;
}

const json_t *profile_document(const struct profile *profile)
{
    return profile->document;
}

bool profile_is_built_in(const struct profile *profile)
{
    return profile->is_built_in;
}

bool profile_extends(const struct profile *profile, const char *name)
{
    while (profile && strcmp(profile->name, name) != 0)
        profile = profile->parent;
    return profile != NULL;
}
