/*
 * A server's copy of the tokens, profiles, equivalences and redactions, as of one poll. A copy
 * never changes, so threads share it, and the last to use it frees it.
 */
#pragma once

#include "identity/profile/catalog.h"
#include "identity/secrets/redaction.h"
#include "reuse/keys/equivalence.h"
#include "store/engine/session.h"

#include <stdatomic.h>

struct token {
    struct id digest;
    const char *name;
    const char *role;
    _Atomic double *paid_until; /* for its rate limit; it starts afresh with each copy */
};

struct settings {
    struct scope scope;
    atomic_size_t users;
    const char *version;
    const struct token *tokens; /* the live ones, in the order of their digests */
    size_t token_count;
    int64_t revision; /* of the stored profiles; SQL refuses a write that used an older one */
    const json_t *documents;
    const struct catalog *catalog;
    struct equivalences equivalences;
    struct redactions redactions;
};

/* Reads the settings. Leaves `*settings` NULL if `known`, which may be NULL, is still current. */
bool settings_read(struct session *session, const struct settings *known,
                   struct settings **settings, struct error *err);

/* The current settings, for as long as the scope: `known`, which may be NULL, or newer ones. */
bool settings_current(struct session *session, struct scope *scope, const struct settings *known,
                      const struct settings **current, struct error *err);

/* NULL unless a live token has that digest. */
const struct token *settings_find_token(const struct settings *settings, const struct id *digest);

/* Gives up one use of the settings. It can be passed to scope_adopt. */
void settings_release(void *context);

/* Reads the settings afresh, and opens the catalog that they have with one profile replaced. */
bool settings_try_profile(struct session *session, struct scope *scope, const char *name,
                          const json_t *document, const struct catalog **before,
                          const struct catalog **after, struct error *err);

/* Keeps every server from storing a profile under the name of one that this release has built in.
 */
bool settings_reserve_built_ins(struct session *session, struct error *err);

/* Refuses a name that is so reserved. The caller has locked the table `profile`. */
bool settings_check_profile_name(struct session *session, const char *name, struct error *err);
