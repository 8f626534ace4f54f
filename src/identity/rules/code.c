#include "identity/rules/code.h"

#include "base/digest.h"
#include "config/tree.h"

bool code_is_entry(const struct place *place, const json_t *value)
{
    const struct place *above = place->parent;
    if (!place->key || !above || above->parent || !above->key || strcmp(above->key, "code") != 0)
        return false;

    /* Anything else may be a secret in a `code` that the user wrote, so the rules still see it. */
    struct bytes text = tree_bytes(value);
    struct id digest;
    return bytes_are(text, "label") ||
           ((bytes_skip(&text, "sha256:") || bytes_skip(&text, "ast-sha256:")) &&
            id_parse(text, &digest));
}
