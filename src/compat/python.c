#include "compat/python.h"

#include "base/digest.h"
#include "base/python_float.h"

#include <math.h>
#include <utf8proc.h>

static bool is_printable(int32_t code_point, bool is_bytes)
{
    if (code_point < 0x80 || is_bytes)
        return code_point >= ' ' && code_point <= '~';
    switch (utf8proc_category(code_point)) {
    case UTF8PROC_CATEGORY_CC:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_CS:
    case UTF8PROC_CATEGORY_CO:
    case UTF8PROC_CATEGORY_CN:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
    case UTF8PROC_CATEGORY_ZS:
        return false;
    default:
        return true;
    }
}

static void add_escape(struct buffer *out, int32_t code_point)
{
    static const char named[] = "\t\n\r\\'\"";
    const char *found = code_point < 0x80 ? memchr(named, code_point, sizeof named - 1) : NULL;
    if (found) {
        buffer_append(out, (char[]){'\\', "tnr\\'\""[found - named]}, 2);
        return;
    }
    const char bytes[] = {0, (char)(code_point >> 16), (char)(code_point >> 8), (char)code_point};
    const size_t size = code_point <= 0xFF ? 1 : code_point <= 0xFFFF ? 2 : 4;
    buffer_add(out, size == 1 ? "\\x" : size == 2 ? "\\u" : "\\U");
    hex_encode((struct bytes){bytes + 4 - size, size}, buffer_reserve(out, 2 * size));
    out->size += 2 * size;
}

static void add_quoted(struct buffer *out, struct bytes text, bool is_bytes)
{
    const bool has_only_single =
        memchr(text.data, '\'', text.size) && !memchr(text.data, '"', text.size);
    const char quote = has_only_single ? '"' : '\'';

    size_t copied = 0;
    buffer_add_char(out, quote);
    for (size_t i = 0, size; i < text.size; i += size) {
        const utf8proc_uint8_t *at = (const utf8proc_uint8_t *)text.data + i;
        int32_t code_point = *at;
        size = is_bytes || *at < 0x80
                   ? 1
                   : (size_t)utf8proc_iterate(at, (utf8proc_ssize_t)(text.size - i), &code_point);
        if (code_point != quote && code_point != '\\' && is_printable(code_point, is_bytes))
            continue;
        buffer_append(out, text.data + copied, i - copied);
        add_escape(out, code_point);
        copied = i + size;
    }
    buffer_append(out, text.data + copied, text.size - copied);
    buffer_add_char(out, quote);
}

void python_repr_text(struct buffer *out, struct bytes text)
{
    add_quoted(out, text, false);
}

void python_repr_bytes(struct buffer *out, struct bytes bytes)
{
    buffer_add_char(out, 'b');
    add_quoted(out, bytes, true);
}

void python_repr_float(struct buffer *out, double value)
{
    if (isfinite(value))
        buffer_add(out, python_float(value).text);
    else
        buffer_add(out, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}
