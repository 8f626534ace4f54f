/* The schema rule, which is applied before all others: it says that a kind's configs are protobuf
 * messages, or Lingvo's parameters. A parsed schema is read-only, so threads may share it. */
#pragma once

#include "config/formats/proto/proto.h"

struct schema {
    /* The kind's message type, then the types that a file may wrap it in, then NULL. For Lingvo,
     * only NULL. */
    const struct proto_message *const *types;
};

/* Marks a descriptor set that is compiled in from proto/, as in "built-in:NAME". */
#define SCHEMA_BUILT_IN_PREFIX "built-in:"

/* Reads a profile's `descriptors`: a built-in set's name, or PROTO_BINARY_PREFIX and a set in
 * base64. */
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

/* Returns a copy of `config` with its absent fields set to their implied values, or NULL if there
 * would be too many. Without a protobuf schema or a config, returns `config` itself. */
const json_t *schema_put_back(struct scope *scope, const struct schema *schema,
                              const json_t *config);

/* Says why `after` might read some config differently from `before`, which would change its ID.
 * Returns NULL if it cannot. Either schema may be NULL. */
const char *schema_conflict(struct scope *scope, const struct schema *before,
                            const struct schema *after);
