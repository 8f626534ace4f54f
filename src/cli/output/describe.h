/* The parts of a reply in words. Each gives NULL where there is nothing to say. */
#pragma once

#include "base/scope.h"

typedef const char *describer(struct scope *scope, const json_t *value);

describer describe_json;     /* in canonical form, so null and "5" can be told from nothing and 5 */
describer describe_value;    /* a string without its quotes; anything else as JSON */
describer describe_gist;     /* the same, but of many lines only the first and the last */
describer describe_id;       /* the same, but of an ID only its first digits */
describer describe_time;     /* to the second */
describer describe_size;     /* "1.5 GB" */
describer describe_amounts;  /* {"epochs": 20} as "20 epochs", leaving out zeros */
describer describe_words;    /* an array of strings, such as names */
describer describe_pairs;    /* {"loss": 1.9} as "loss=1.9" */
describer describe_position; /* of a checkpoint: "epoch 10, step 800" */
describer describe_uri;      /* of a checkpoint or an output */
describer describe_marks;    /* of a checkpoint or an output: "final, pinned" */
describer describe_change;   /* {"from", "to"} as "0.1 -> 0.2" */

/* `id` followed by an array of its names, if it has any: "77e0 (best, prod)". */
const char *describe_named(struct scope *scope, const char *id, const json_t *names);

/* A node in a few words: by preference, where it differs from its kind in the array `peers`. */
const char *describe_node(struct scope *scope, const json_t *node, const json_t *peers);

/* Each value in `config` but objects that have members, by its JSON Pointer. */
json_t *describe_leaves(struct scope *scope, const json_t *config);

/* A count, unless it is 0. */
const char *describe_some(struct scope *scope, const json_t *value);
