#include "identity/defaults.h"

static void put_back(json_t *parent, const struct path *path, size_t at, const json_t *value);

static void put_back_below(json_t *child, const struct place *place, const struct path *path,
                           size_t at, const json_t *value)
{
    if (path->segments[at].kind == SEGMENT_DEEP)
        put_back(child, path, at, value);
    else if (segment_matches(&path->segments[at], place, child))
        put_back(child, path, at + 1, value);
}

/* Objects on the way down are made where the rest of the path is sure to lead somewhere. */
static bool is_all_keys(const struct path *path, size_t from)
{
    while (from < path->count && path->segments[from].kind == SEGMENT_KEYS)
        from++;
    return from == path->count;
}

static void put_back_members(json_t *object, const struct path *path, size_t at,
                             const json_t *value)
{
    const struct segment *segment = &path->segments[at];
    const bool is_last = at + 1 == path->count;
    for (size_t i = 0; i < segment->count; i++) {
        const char *key = segment->parts[i];
        if (!json_object_get(object, key) && is_all_keys(path, at))
            json_object_set_new_nocheck(object, key,
                                        is_last ? json_deep_copy(value) : json_object());
        if (!is_last)
            put_back(json_object_get(object, key), path, at + 1, value);
    }
}

static void put_back(json_t *parent, const struct path *path, size_t at, const json_t *value)
{
    const enum segment_kind kind = path->segments[at].kind;
    if (kind == SEGMENT_KEYS && json_is_object(parent)) {
        put_back_members(parent, path, at, value);
        return;
    }
    if (at + 1 == path->count)
        return;

    const char *key;
    json_t *child;
    size_t index;
    json_object_foreach (parent, key, child)
        put_back_below(child, PLACE_KEY(NULL, key), path, at, value);
    json_array_foreach (parent, index, child)
        put_back_below(child, PLACE_INDEX(NULL, index), path, at, value);
    /* Last, so that the walk never enters what it has just put back. */
    if (kind == SEGMENT_DEEP)
        put_back(parent, path, at + 1, value);
}

const json_t *defaults_put_back(struct scope *scope, const struct rule_list *defaults,
                                const json_t *config)
{
    if (defaults->count == 0)
        return config;
    json_t *full = scope_json(scope, json_deep_copy(config));
    for (size_t i = 0; i < defaults->count; i++)
        put_back(full, defaults->rules[i]->fields.items, 0, defaults->rules[i]->source);
    return full;
}
