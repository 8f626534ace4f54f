/* Writes JSON straight into a buffer, with strings and numbers spelt as in RFC 8785. `key` names
 * the member, and is NULL in an array or at the top. Commas are added as needed.
 * If the buffer has a builder (base/builder.h), the same calls make a tree instead. */
#pragma once

#include "base/buffer.h"
#include "base/digest.h"

/* Starts a member or an element whose value the caller then appends. Not for a builder. */
void write_key(struct buffer *out, const char *key);

void write_object(struct buffer *out, const char *key);
void write_object_end(struct buffer *out);
void write_array(struct buffer *out, const char *key);
void write_array_end(struct buffer *out);

void write_null(struct buffer *out, const char *key);
void write_bool(struct buffer *out, const char *key, bool value);

/* A string of two hex digits for each byte. */
void write_hex(struct buffer *out, const char *key, struct bytes bytes);

/* A value that is not finite is written as null. */
void write_number(struct buffer *out, const char *key, double value);

/* In these four, a NULL value is written as null. Bytes that are not UTF-8 become U+FFFD. */
void write_text(struct buffer *out, const char *key, const char *text);
void write_bytes(struct buffer *out, const char *key, struct bytes text);
void write_id(struct buffer *out, const char *key, const struct id *id);
void write_raw(struct buffer *out, const char *key, struct bytes json);

/* Copies the members of `object`, which is compact JSON and not empty, into an open object. */
void write_raw_members(struct buffer *out, struct bytes object);

/* Appends a string alone, with no comma before it. */
void write_quoted(struct buffer *out, struct bytes text);
