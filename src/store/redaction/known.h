/* The redactions that a registry has, as they are stored and exported. */
#pragma once

#include "identity/secrets/redaction.h"
#include "store/engine/session.h"

bool redactions_read(struct session *session, struct scope *scope, struct redactions *all,
                     struct error *err);

/* Reads and writes [{"digest", "size", "tail", "plain"}]. `list` may be NULL. */
bool redactions_parse(struct scope *scope, const json_t *list, struct redactions *all,
                      struct error *err);
json_t *redactions_list(struct scope *scope, const struct redaction *items, size_t count);
