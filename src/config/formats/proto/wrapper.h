/* Files that hold the message that is wanted somewhere inside another. */
#pragma once

#include "config/formats/proto/proto.h"

/*
 * As proto_read, for a config that is of one of `types`, which end with NULL: the first that has a
 * field named as the config's first, or for binary, the first that can read it.
 */
bool proto_read_one_of(struct scope *scope, const struct proto_message *const *types,
                       const json_t *config, const struct place *place,
                       const struct proto_message **type, json_t **tree, struct error *err);

/*
 * The messages of type `wanted` in `tree`, which is a `type`, along fields that are not repeated.
 * Gives how many there are, and sets `found` to one of them if there is any.
 */
size_t proto_find(const struct proto_message *type, json_t *tree,
                  const struct proto_message *wanted, json_t **found);
