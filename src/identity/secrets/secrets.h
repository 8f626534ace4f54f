/* Keeps credentials out of what is hashed, stored, logged or echoed. */
#pragma once

#include "identity/profile/catalog.h"

/* `text` with the credentials in it masked by the profile's rules; `text` itself if it has none. */
struct bytes secrets_mask_text(struct scope *scope, const struct profile *profile,
                               struct bytes text);

/* The same for prose, such as a note, in which suspects are digested too. */
struct bytes secrets_hide_text(struct scope *scope, const struct profile *profile,
                               struct bytes text);

/* Applies the profile's secrets rules to an object, in place. */
void secrets_scrub(const struct profile *profile, json_t *object);

/* The same for a config of this kind, where "corpus" stands for the corpus config. It may have been
 * scrubbed before. */
void secrets_scrub_config(const struct profile *profile, const char *kind, json_t *config);
