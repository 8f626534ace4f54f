/* The first rule: a kind's configs are protobuf messages, or Lingvo's. */
#pragma once

#include "config/formats/proto/proto.h"

struct schema {
    /* The kind's message, then those that a file may wrap it in, then NULL. None for Lingvo. */
    const struct proto_message *const *types;
};

/* What stands before the name of a descriptor set of proto/. */
#define SCHEMA_BUILT_IN_PREFIX "built-in:"

/* Reads a profile's `descriptors`: that, or PROTO_BINARY_PREFIX and a descriptor set. */
bool schema_open_descriptors(struct scope *scope, const json_t *descriptors,
                             const struct proto_set **set, struct error *err);

/* Reads a kind's `schema`. `set` is NULL if the profile has no descriptors. */
bool schema_parse(struct scope *scope, const json_t *value, const struct proto_set *set,
                  const struct place *place, const struct schema **schema, struct error *err);

/* From a config as it was sent, an object or a string, to its tree, which the scope owns. */
bool schema_read(struct scope *scope, const struct schema *schema, const json_t *config,
                 const struct place *place, json_t **tree, struct error *err);

/* The kind's message, if `config` is one of its wrappers and holds one; or else NULL. */
json_t *schema_find_wrapped(struct scope *scope, const struct schema *schema, const json_t *config);

/*
 * A copy with the values that absent fields stand for, or NULL if they are far too many. Where
 * `schema` or `config` is NULL, this is `config` itself.
 */
const json_t *schema_put_back(struct scope *scope, const struct schema *schema,
                              const json_t *config);

/* Why `after` might read a config otherwise than `before`, or NULL. Either may be NULL. */
const char *schema_conflict(struct scope *scope, const struct schema *before,
                            const struct schema *after);
