/*
 * Builds a jansson tree from the calls of base/writer.h, in place of text.
 *
 * Code that writes a reply can thus serve formats that need a tree, such as CSV, without knowing
 * of them: set the buffer's `builder`, run the code, and take the tree from `root`. Meanwhile
 * nothing may be appended to the buffer directly, since it would be missing from the tree.
 *
 * Only base/writer.c and config/canonical.c call the functions below.
 */
#pragma once

#include "base/scope.h"

enum {
    BUILDER_MAX_DEPTH = 160 /* room for the deepest config, inside a reply */
};

/* Start with `{.scope = scope}`. The scope owns the tree. */
struct builder {
    struct scope *scope;
    json_t *root;
    bool has_failed; /* a value was not valid JSON, and is missing from the tree */
    size_t depth;
    json_t *open[BUILDER_MAX_DEPTH]; /* the containers being filled, outermost first */
};

/* Adds `value` to the innermost open container, and takes over the reference to it. */
void builder_add(struct builder *builder, const char *key, json_t *value);

/* Adds an empty object or array in the same way. It receives what is added until it is closed. */
void builder_open(struct builder *builder, const char *key, json_t *container);
void builder_close(struct builder *builder);

/* For JSON that is stored as text: adds its value, or the members of that object. */
void builder_add_stored(struct builder *builder, const char *key, struct bytes json);
void builder_add_stored_members(struct builder *builder, struct bytes object);
