#include "reuse/inputs.h"

#include "config/tree.h"

void inputs_compare(struct scope *scope, struct input_set *set, const json_t *given)
{
    if (set->text.data)
        set->digests = scope_json(scope, json_loadb(set->text.data, set->text.size, 0, NULL));
    set->differing = set->untold = set->unasked = NULL;
    set->added_to = NULL;
    const char *name;
    json_t *recorded;
    json_object_foreach ((json_t *)set->digests, name, recorded) {
        const json_t *digest = json_object_get(given, name);
        if (bytes_are(tree_bytes(recorded), INPUT_CHANGED) ||
            (json_is_string(digest) && !json_equal(digest, recorded))) {
            set->differing = name;
            return;
        }
        if (!digest && !set->unasked)
            set->unasked = name;
        if (json_is_null(digest) && !set->untold)
            set->untold = name;
    }
}

void inputs_add_unasked(struct input_set *set, const json_t *given, json_t *names)
{
    if (set->added_to == names)
        return;
    set->added_to = names;
    const char *name;
    json_t *recorded;
    json_object_foreach ((json_t *)set->digests, name, recorded)
        if (!json_object_get(given, name) &&
            json_object_size(given) + json_object_size(names) < INPUTS_MAX_GIVEN)
            json_object_set_nocheck(names, name, json_null());
}
