#include "identity/rules/defaults.h"

enum {
    MOST_WORK = 1000000 /* values looked at or made, for all of a config's defaults */
};

struct restoring {
    const struct path *path;
    const json_t *value;
    size_t value_size;
    size_t work;
};

static size_t count_values(const json_t *value)
{
    size_t count = 1;
    const char *key;
    const json_t *inner;
    json_object_foreach ((json_t *)value, key, inner)
        count += count_values(inner);
    for (size_t i = 0; i < json_array_size(value); i++)
        count += count_values(json_array_get(value, i));
    return count;
}

/* `at` is the segment of the path that names something in `parent`. */
static void put_back(struct restoring *restoring, json_t *parent, size_t at);

static void put_back_below(struct restoring *restoring, json_t *child, const struct place *place,
                           size_t at)
{
    const struct segment *segment = &restoring->path->segments[at];
    restoring->work++;
    if (segment->kind == SEGMENT_DEEP)
        put_back(restoring, child, at);
    else if (segment_matches(segment, place, child))
        put_back(restoring, child, at + 1);
}

/* A missing object is made only if the rest of the path has no wildcard, and so is sure to be used.
 */
static bool is_all_keys(const struct path *path, size_t from)
{
    while (from < path->count && path->segments[from].kind == SEGMENT_KEYS)
        from++;
    return from == path->count;
}

/* json_deep_copy sets up a table even for a scalar. */
static json_t *copy_value(const struct restoring *restoring)
{
    return restoring->value_size == 1 ? json_copy((json_t *)restoring->value)
                                      : json_deep_copy(restoring->value);
}

static void put_back_members(struct restoring *restoring, json_t *object, size_t at)
{
    const struct segment *segment = &restoring->path->segments[at];
    const bool is_last = at + 1 == restoring->path->count;
    for (size_t i = 0; i < segment->count; i++) {
        const char *key = segment->parts[i];
        restoring->work += is_last ? restoring->value_size : 1;
        if (!json_object_get(object, key) && is_all_keys(restoring->path, at))
            json_object_set_new_nocheck(object, key,
                                        is_last ? copy_value(restoring) : json_object());
        if (!is_last)
            put_back(restoring, json_object_get(object, key), at + 1);
    }
}

static void put_back(struct restoring *restoring, json_t *parent, size_t at)
{
    const enum segment_kind kind = restoring->path->segments[at].kind;
    if (restoring->work > MOST_WORK)
        return;
    if (kind == SEGMENT_KEYS && json_is_object(parent))
        put_back_members(restoring, parent, at);
    if (kind == SEGMENT_KEYS && (json_is_object(parent) || at + 1 == restoring->path->count))
        return;

    const char *key;
    json_t *child;
    size_t index;
    json_object_foreach (parent, key, child)
        put_back_below(restoring, child, PLACE_KEY(NULL, key), at);
    json_array_foreach (parent, index, child)
        put_back_below(restoring, child, PLACE_INDEX(NULL, index), at);
    /* Last, so that the walk never enters what it has just put back. */
    if (kind == SEGMENT_DEEP)
        put_back(restoring, parent, at + 1);
}

const json_t *defaults_put_back(struct scope *scope, const struct rule_list *defaults,
                                const json_t *config)
{
    if (defaults->count == 0)
        return config;
    json_t *full = scope_json(scope, json_deep_copy(config));
    struct restoring restoring = {0};
    for (size_t i = 0; i < defaults->count; i++) {
        const struct rule *rule = defaults->rules[i];
        restoring = (struct restoring){rule->fields.items, rule->source, count_values(rule->source),
                                       restoring.work};
        put_back(&restoring, full, 0);
    }
    return restoring.work > MOST_WORK ? NULL : full;
}
