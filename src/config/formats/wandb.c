#include "config/formats/wandb.h"

#include <stdbool.h>
#include <string.h>

/* Fields that merely have one member, `value`, may be the user's own. So there must also be a sign
 * of W&B: a field of its own, or a description. */
static bool is_wrapped(json_t *document)
{
    bool has_sign =
        json_object_get(document, "_wandb") || json_object_get(document, "wandb_version");
    const char *key;
    const json_t *field;
    json_object_foreach (document, key, field) {
        const bool is_described = json_object_get(field, "desc");
        if (strcmp(key, "wandb_version") != 0 &&
            (!json_object_get(field, "value") || json_object_size(field) != 1U + is_described))
            return false;
        has_sign |= is_described;
    }
    return has_sign;
}

void wandb_unwrap(json_t *document)
{
    if (!is_wrapped(document))
        return;
    json_object_del(document, "_wandb");
    json_object_del(document, "wandb_version");
    for (void *at = json_object_iter(document); at; at = json_object_iter_next(document, at))
        json_object_iter_set(document, at, json_object_get(json_object_iter_value(at), "value"));
}
