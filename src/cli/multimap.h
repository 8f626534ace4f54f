/* An object of arrays, as a map from a key to several values. */
#pragma once

#include <jansson.h>

/* The array under `key`, which is made if there is none. */
static inline json_t *multimap_at(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}
