#include "base/writer.h"

#include "base/builder.h"
#include "base/number.h"

#include <math.h>
#include <utf8proc.h>

static void write_escape(struct buffer *out, unsigned char c)
{
    static const char named[] = "\"\\\b\f\n\r\t";
    const char *found = memchr(named, c, sizeof named - 1);
    if (found) {
        buffer_add_char(out, '\\');
        buffer_add_char(out, "\"\\bfnrt"[found - named]);
    } else if (c < ' ') {
        buffer_format(out, "\\u%04x", c);
    } else {
        buffer_add(out, "\uFFFD");
    }
}

/* Whether each of the eight bytes at `data` is ASCII that needs no escape. */
static bool are_plain(const unsigned char *data)
{
    const uint64_t each = UINT64_MAX / 0xFF;
    uint64_t word;
    memcpy(&word, data, sizeof word);
    /* A subtraction sets the top bit of each byte that is below the amount subtracted. The XORs
     * first turn quotes and backslashes into zeros, so that they are caught the same way. */
    const uint64_t flags =
        word | (word - each * ' ') | ((word ^ each * '"') - each) | ((word ^ each * '\\') - each);
    return (flags & each * 0x80) == 0;
}

static bool is_plain(unsigned char c)
{
    return c >= ' ' && c < 0x80 && c != '"' && c != '\\';
}

/* How many bytes at `c` can be copied without escaping: eight at once, those of one character, or 0
 * if the first needs an escape. */
static size_t plain_size(const unsigned char *c, size_t left)
{
    if (left >= sizeof(uint64_t) && are_plain(c))
        return sizeof(uint64_t);
    if (*c < 0x80)
        return is_plain(*c);
    utf8proc_int32_t code_point;
    const utf8proc_ssize_t size = utf8proc_iterate(c, (utf8proc_ssize_t)left, &code_point);
    return size > 0 ? (size_t)size : 0;
}

void write_quoted(struct buffer *out, struct bytes text)
{
    const unsigned char *data = (const unsigned char *)text.data;
    size_t written = 0;

    buffer_add_char(out, '"');
    for (size_t i = 0; i < text.size;) {
        const size_t size = plain_size(data + i, text.size - i);
        if (size) {
            i += size;
            continue;
        }
        buffer_append(out, data + written, i - written);
        write_escape(out, data[i]);
        written = ++i;
    }
    buffer_append(out, data + written, text.size - written);
    buffer_add_char(out, '"');
}

/* Most of a reply is short keys that need no escapes, and this copies those in one pass. It gives
 * up on any other key, having written nothing. */
static bool write_plain_key(struct buffer *out, const char *key)
{
    enum {
        LONGEST = 24
    };
    if (out->capacity - out->size < LONGEST + sizeof "\"\":")
        return false;
    char *text = out->data + out->size;
    size_t size = 0;
    for (; size < LONGEST && is_plain((unsigned char)key[size]); size++)
        text[1 + size] = key[size];
    if (key[size])
        return false;
    text[0] = text[1 + size] = '"';
    text[2 + size] = ':';
    out->size += 3 + size;
    return true;
}

void write_key(struct buffer *out, const char *key)
{
    const int last = out->size ? out->data[out->size - 1] : '\n';
    if (last != '{' && last != '[' && last != '\n')
        buffer_add_char(out, ',');
    if (key && !write_plain_key(out, key)) {
        write_quoted(out, bytes_of(key));
        buffer_add_char(out, ':');
    }
}

static void write_open(struct buffer *out, const char *key, char bracket)
{
    if (out->builder) {
        builder_open(out->builder, key, bracket == '{' ? json_object() : json_array());
        return;
    }
    write_key(out, key);
    buffer_add_char(out, bracket);
}

static void write_close(struct buffer *out, char bracket)
{
    if (out->builder)
        builder_close(out->builder);
    else
        buffer_add_char(out, bracket);
}

void write_object(struct buffer *out, const char *key)
{
    write_open(out, key, '{');
}

void write_object_end(struct buffer *out)
{
    write_close(out, '}');
}

void write_array(struct buffer *out, const char *key)
{
    write_open(out, key, '[');
}

void write_array_end(struct buffer *out)
{
    write_close(out, ']');
}

void write_null(struct buffer *out, const char *key)
{
    if (out->builder)
        builder_add(out->builder, key, json_null());
    else
        write_raw(out, key, bytes_of("null"));
}

void write_bool(struct buffer *out, const char *key, bool value)
{
    if (out->builder)
        builder_add(out->builder, key, json_boolean(value));
    else
        write_raw(out, key, bytes_of(value ? "true" : "false"));
}

void write_number(struct buffer *out, const char *key, double value)
{
    if (!isfinite(value))
        write_null(out, key);
    else if (out->builder)
        builder_add(out->builder, key, json_real(value));
    else
        write_raw(out, key, bytes_of(number_format(value).text));
}

void write_text(struct buffer *out, const char *key, const char *text)
{
    write_bytes(out, key, text ? bytes_of(text) : (struct bytes){0});
}

void write_bytes(struct buffer *out, const char *key, struct bytes text)
{
    if (!text.data) {
        write_null(out, key);
    } else if (out->builder) {
        builder_add(out->builder, key, json_stringn(text.data, text.size));
    } else {
        write_key(out, key);
        write_quoted(out, text);
    }
}

void write_hex(struct buffer *out, const char *key, struct bytes bytes)
{
    if (out->builder) {
        /* The buffer's spare room holds the digits until they are copied. */
        char *digits = buffer_reserve(out, 2 * bytes.size);
        hex_encode(bytes, digits);
        write_bytes(out, key, (struct bytes){digits, 2 * bytes.size});
        return;
    }
    write_raw(out, key, bytes_of("\""));
    hex_encode(bytes, buffer_reserve(out, 2 * bytes.size));
    out->size += 2 * bytes.size;
    buffer_add_char(out, '"');
}

void write_id(struct buffer *out, const char *key, const struct id *id)
{
    if (id)
        write_hex(out, key, id_bytes(id));
    else
        write_null(out, key);
}

void write_raw(struct buffer *out, const char *key, struct bytes json)
{
    if (!json.data) {
        write_null(out, key);
    } else if (out->builder) {
        builder_add_stored(out->builder, key, json);
    } else {
        write_key(out, key);
        buffer_add_bytes(out, json);
    }
}

void write_raw_members(struct buffer *out, struct bytes object)
{
    if (out->builder)
        builder_add_stored_members(out->builder, object);
    else
        write_raw(out, NULL, (struct bytes){object.data + 1, object.size - 2});
}
