/* The canonical form of a tree: RFC 8785.
 *
 * An ID is the SHA-256 of these bytes. Equal trees must give equal bytes, on every machine and in
 * every release; otherwise stored results would no longer be found. */
#pragma once

#include "base/writer.h"

void canonical_append(struct buffer *out, const json_t *value);

/* The canonical form, owned by the scope and followed by a NUL. */
struct bytes canonical_bytes(struct scope *scope, const json_t *value);

/* As the functions of base/writer.h, for a tree. NULL is written as null. */
void write_tree(struct buffer *out, const char *key, const json_t *value);
