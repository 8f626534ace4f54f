#include "identity/includes.h"

#include "config/tree.h"

#include <fnmatch.h>

#define ADVICE                                                                                     \
    ", so this is not the whole config; launch it with 'expid run' or from Python, which see "     \
    "those files, or give it composed, %s"

/* An entry is `name` or {group: option}. Those that configure Hydra itself leave the config whole.
 */
static bool is_hydra_include(const json_t *entry)
{
    const char *name = json_object_size(entry) == 1
                           ? json_object_iter_key(json_object_iter((json_t *)entry))
                           : json_string_value(entry);
    return name && fnmatch("@(_self_|?(override )?(/)hydra/*)", name, FNM_EXTMATCH) != 0;
}

static bool check_field(const struct place *place, const json_t *value, struct error *err)
{
    const char *key = place->key;
    if (*key == '<' &&
        fnmatch("<tag !*@(include|import|inc)*>", key, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
        return error_at(err, place->parent, "this tag pulls in another file" ADVICE,
                        "with that file's content in its place");
    if (*key == '_' &&
        fnmatch("_?(_)@(base|include)_?(_)", key, FNM_EXTMATCH | FNM_CASEFOLD) == 0 &&
        (json_string_length(value) || json_string_length(json_array_get(value, 0))))
        return error_at(err, place, "this pulls in other files" ADVICE,
                        "as the framework's own cfg.dump() writes it");
    return true;
}

static bool check_fields(const json_t *container, const struct place *place, struct error *err)
{
    const char *key;
    size_t index;
    const json_t *value;
    json_object_foreach ((json_t *)container, key, value)
        if (!check_field(PLACE_KEY(place, key), value, err) ||
            (tree_is_container(value) && !check_fields(value, PLACE_KEY(place, key), err)))
            return false;
    json_array_foreach (container, index, value)
        if (tree_is_container(value) && !check_fields(value, PLACE_INDEX(place, index), err))
            return false;
    return true;
}

bool includes_check(const json_t *model, const struct place *place, struct error *err)
{
    if (json_object_get(model, "code") || json_object_get(model, "command"))
        return true;
    size_t index;
    const json_t *entry;
    json_array_foreach (json_object_get(model, "defaults"), index, entry)
        if (is_hydra_include(entry))
            return error_at(err, PLACE_KEY(place, "defaults"),
                            "Hydra pulls in other files here" ADVICE,
                            "as 'python train.py --cfg job --resolve' prints it");
    return check_fields(model, place, err);
}
