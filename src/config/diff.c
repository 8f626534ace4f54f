#include "config/diff.h"

#include "config/tree.h"

void diff_walk(const json_t *from, const json_t *to, const struct place *place, diff_visitor *visit,
               void *context)
{
    const char *key;
    json_t *value;
    if (json_is_object(from) && json_is_object(to)) {
        json_object_foreach ((json_t *)from, key, value)
            diff_walk(value, json_object_get(to, key), PLACE_KEY(place, key), visit, context);
        json_object_foreach ((json_t *)to, key, value)
            if (!json_object_get(from, key))
                visit(context, PLACE_KEY(place, key), NULL, value);
    } else if (json_is_array(from) && json_is_array(to) &&
               json_array_size(from) == json_array_size(to)) {
        for (size_t i = 0; i < json_array_size(from); i++)
            diff_walk(json_array_get(from, i), json_array_get(to, i), PLACE_INDEX(place, i), visit,
                      context);
    } else if (!tree_equal(from, to)) {
        visit(context, place, from, to);
    }
}
