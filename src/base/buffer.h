/* Bytes that grow, owned by a scope: `struct buffer text = {.scope = scope};`. */
#pragma once

#include "base/scope.h"

struct buffer {
    struct scope *scope;
    char *data;
    size_t size;
    size_t capacity;
    struct builder *builder; /* if set, base/writer.h builds a tree there and writes no text */
};

/* Makes room for `size` more bytes and returns where they go. After writing them, the caller adds
 * their number to `buffer->size`. */
char *buffer_reserve(struct buffer *buffer, size_t size) __attribute__((returns_nonnull));

/* Empties the buffer, detaches any builder, and shrinks its memory at once. */
void buffer_discard(struct buffer *buffer);

void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The content, with a NUL after it. Like buffer_bytes, valid until the buffer next grows. */
char *buffer_text(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data ? buffer->data : "", buffer->size};
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    const bool fits = buffer->data && size <= buffer->capacity - buffer->size;
    memcpy(fits ? buffer->data + buffer->size : buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

static inline void buffer_add_bytes(struct buffer *buffer, struct bytes bytes)
{
    buffer_append(buffer, bytes.data, bytes.size);
}

static inline void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_append(buffer, &c, 1);
}
