#include "config/canonical.h"

#include "base/builder.h"
#include "base/number.h"
#include "config/tree.h"

#include <stdlib.h>

/* RFC 8785 sorts keys by UTF-16 code units. That is the order of UTF-8 bytes, except that U+E000 to
 * U+FFFF (lead bytes 0xEE and 0xEF) come after the characters beyond U+FFFF. */
static int utf16_rank(unsigned char byte)
{
    return byte == 0xEE || byte == 0xEF ? byte + 0x10 : byte;
}

/* As strcmp, but by UTF-16 code units. */
static int compare_keys(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return utf16_rank((unsigned char)*a) - utf16_rank((unsigned char)*b);
}

static void write_sorted_members(struct buffer *out, const json_t *object)
{
    SCOPE(scope);
    const char *few[64];
    const size_t size = json_object_size(object);
    const char **keys = size <= ARRAY_LEN(few) ? few : SCOPE_ARRAY(&scope, const char *, size);

    size_t count = 0;
    for (void *at = json_object_iter((json_t *)object); at;
         at = json_object_iter_next((json_t *)object, at))
        keys[count++] = json_object_iter_key(at);
    qsort(keys, count, sizeof *keys, compare_keys);

    for (size_t i = 0; i < count; i++)
        write_tree(out, keys[i], json_object_iter_value(json_object_key_to_iter(keys[i])));
}

static void append_object(struct buffer *out, const json_t *object)
{
    buffer_add_char(out, '{');
    write_sorted_members(out, object);
    buffer_add_char(out, '}');
}

static void append_array(struct buffer *out, const json_t *array)
{
    buffer_add_char(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++)
        write_tree(out, NULL, json_array_get(array, i));
    buffer_add_char(out, ']');
}

void canonical_append(struct buffer *out, const json_t *value)
{
    if (json_is_object(value))
        append_object(out, value);
    else if (json_is_array(value))
        append_array(out, value);
    else if (json_is_string(value))
        write_quoted(out, tree_bytes(value));
    else if (json_is_number(value))
        buffer_add(out, number_format(json_number_value(value)).text);
    else
        buffer_add(out, json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null");
}

struct bytes canonical_bytes(struct scope *scope, const json_t *value)
{
    struct buffer out = {.scope = scope};
    canonical_append(&out, value);
    return (struct bytes){buffer_text(&out), out.size};
}

void write_tree(struct buffer *out, const char *key, const json_t *value)
{
    if (!out->builder) {
        write_key(out, key);
        canonical_append(out, value);
    } else if (json_is_object(value)) {
        write_object(out, key);
        write_sorted_members(out, value);
        write_object_end(out);
    } else {
        builder_add(out->builder, key, value ? json_deep_copy(value) : json_null());
    }
}
