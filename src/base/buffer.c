#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    FIRST_CAPACITY = 256
};

char *buffer_reserve(struct buffer *buffer, size_t size)
{
    const size_t needed = buffer->size + size;
    if (!buffer->data || needed > buffer->capacity) {
        const size_t doubled = buffer->capacity ? 2 * buffer->capacity : FIRST_CAPACITY;
        buffer->capacity = needed > doubled ? needed : doubled;
        buffer->data = scope_resize(buffer->scope, buffer->data, buffer->capacity);
    }
    return buffer->data + buffer->size;
}

void buffer_discard(struct buffer *buffer)
{
    buffer->data = scope_resize(buffer->scope, buffer->data, FIRST_CAPACITY);
    buffer->capacity = FIRST_CAPACITY;
    buffer->size = 0;
    buffer->builder = NULL;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 64;;) {
        va_list args;
        va_start(args, format);
        const size_t size = (size_t)vsnprintf(buffer_reserve(buffer, room), room, format, args);
        va_end(args);
        if (size < room) {
            buffer->size += size;
            return;
        }
        room = size + 1;
    }
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}
