/* Reading a file in which the wanted message is nested inside another message. */
#pragma once

#include "config/formats/proto/proto.h"

/* Like proto_read, for a config whose type is one of `types`, a list ended by NULL. It picks the
 * first type that has a field named like the config's first field. For binary, it picks the first
 * type that can read it. */
bool proto_read_one_of(struct scope *scope, const struct proto_message *const *types,
                       const json_t *config, const struct place *place,
                       const struct proto_message **type, json_t **tree, struct error *err);

/* Searches `tree`, a message of `type`, for messages of type `wanted`, without entering repeated
 * fields. Returns how many there are, and sets `found` to one of them if any. */
size_t proto_find(const struct proto_message *type, json_t *tree,
                  const struct proto_message *wanted, json_t **found);
