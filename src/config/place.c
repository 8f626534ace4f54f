#include "config/place.h"

/* A message shows only the end of a longer pointer, so that the cause still fits. */
enum {
    MOST_SHOWN = 300
};

void place_append(struct buffer *out, const struct place *place)
{
    if (!place)
        return;
    place_append(out, place->parent);
    if (!place->key) {
        buffer_format(out, "/%zu", place->index);
        return;
    }
    buffer_add_char(out, '/');
    for (const char *c = place->key; *c; c++) {
        const size_t plain = strcspn(c, "~/");
        buffer_append(out, c, plain);
        c += plain;
        if (!*c)
            break;
        buffer_add(out, *c == '~' ? "~0" : "~1");
    }
}

const char *place_pointer(struct scope *scope, const struct place *place)
{
    struct buffer pointer = {.scope = scope};
    place_append(&pointer, place);
    return buffer_text(&pointer);
}

bool place_blame(struct error *err, const struct place *place)
{
    if (!place)
        return false;
    SCOPE(scope);
    const char *pointer = place_pointer(&scope, place);
    const size_t size = strlen(pointer);

    if (size < sizeof err->pointer)
        memcpy(err->pointer, pointer, size + 1);
    if (size > MOST_SHOWN)
        return error_wrap(err, "...%s", pointer + size - MOST_SHOWN);
    return error_wrap(err, "%s", pointer);
}
