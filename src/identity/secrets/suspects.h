/*
 * Suspects are values that may be a credential or a parameter, such as what follows `token=`. Each
 * is replaced by its digest. Dropping it would merge two trainings if it is a parameter, and
 * keeping it would leak it if it is not.
 *
 * A digest is never itself a suspect, so doing this twice changes nothing. Imports rely on that.
 */
#pragma once

#include "identity/profile/ruleset.h"

struct suspects {
    struct scope *scope;
    const struct rule_list *rules; /* of secrets */
    json_t *found;                 /* if not NULL, an object that gets each suspect as a key */
};

/* "sha256:" and the digest of the whole value. */
struct bytes suspects_digest(const struct suspects *suspects, struct bytes value);

/* `text` with the suspects inside it digested, as a copy in the scope; or else `text` itself. */
struct bytes suspects_digest_text(const struct suspects *suspects, struct bytes text);

/*
 * For a walk with the rules' patterns, which must call suspects_enter for each container that it
 * goes into. The second is as the function above, but also goes by the field's name and neighbours.
 * `text` is what is left of the field's string.
 */
void suspects_enter(struct match *container);
struct bytes suspects_digest_field(const struct suspects *suspects, const struct match *field,
                                   struct bytes text);
