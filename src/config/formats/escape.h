/* The backslash escapes that C, protobuf's text format and Python have in common. */
#pragma once

#include "base/buffer.h"

/*
 * Takes what follows a backslash from the front of `rest`, and appends what it stands for: for an
 * octal or `x` escape, a byte if `is_bytes` and otherwise a character. False if it is no escape.
 */
bool escape_take(struct bytes *rest, bool is_bytes, struct buffer *out);
