/* The canonical form of a tree: RFC 8785. */
#pragma once

#include "base/writer.h"

void canonical_append(struct buffer *out, const json_t *value);

/* A NUL follows the bytes. */
struct bytes canonical_bytes(struct scope *scope, const json_t *value);

/* As the functions of base/writer.h, for a tree. NULL is written as null. */
void write_tree(struct buffer *out, const char *key, const json_t *value);
