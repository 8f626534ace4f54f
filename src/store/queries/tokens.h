/* Tokens, by their digests. A row shows one from its column `name` on. */
#pragma once

#include "store/engine/job.h"

/* One row, with `refusal`. `seconds` is NaN for a token that does not expire. */
struct job *tokens_make(struct scope *scope, const struct id *digest, const char *name,
                        const char *role, double seconds, const char *author);

/* Has it expire in `seconds`, or for NaN revokes it. No row if there never was such a token. */
struct job *tokens_change(struct scope *scope, const char *name, double seconds,
                          const char *author);

struct job *tokens_list(struct scope *scope, struct page page);

/* One row, with `made`. `bearer` is NULL for the server's own token. */
struct job *tokens_make_ticket(struct scope *scope, const struct id *ticket,
                               const struct id *bearer, const char *name, const char *role);

/* The session, or no row if the ticket is spent or too old. */
struct job *tokens_redeem(struct scope *scope, const struct id *ticket, const struct id *session);

/* One row, with `ended`, which is false if the bearer is no session or NULL. */
struct job *tokens_end_session(struct scope *scope, const struct id *bearer);
