#include "config/formats/escape.h"

#include "base/digest.h"

#include <utf8proc.h>

/* The value of `fewest` to `most` digits, or -1. */
static int64_t take_digits(struct bytes *rest, int base, size_t fewest, size_t most)
{
    int64_t value = 0;
    size_t count = 0;
    for (; count < most && count < rest->size; count++) {
        const int digit = hex_value(rest->data[count]);
        if (digit < 0 || digit >= base)
            break;
        value = value * base + digit;
    }
    bytes_take(rest, count);
    return count < fewest ? -1 : value;
}

static bool add_character(struct buffer *out, int64_t code_point)
{
    if (code_point < 0 || code_point > INT32_MAX || !utf8proc_codepoint_valid((int32_t)code_point))
        return false;
    utf8proc_uint8_t *room = (utf8proc_uint8_t *)buffer_reserve(out, 4);
    out->size += (size_t)utf8proc_encode_char((int32_t)code_point, room);
    return true;
}

static int64_t take_utf16(struct bytes *rest)
{
    const int64_t high = take_digits(rest, 16, 4, 4);
    if (high < 0xD800 || high > 0xDBFF || !bytes_skip(rest, "\\u"))
        return high;
    const int64_t low = take_digits(rest, 16, 4, 4);
    return low < 0xDC00 || low > 0xDFFF ? -1 : 0x10000 + (high - 0xD800) * 0x400 + (low - 0xDC00);
}

bool escape_take(struct bytes *rest, bool is_bytes, struct buffer *out)
{
    static const char named[] = "abfnrtv?\\'\"";
    const char *found = rest->size ? memchr(named, *rest->data, sizeof named - 1) : NULL;
    if (found) {
        bytes_take(rest, 1);
        buffer_add_char(out, "\a\b\f\n\r\t\v?\\'\""[found - named]);
        return true;
    }
    if (bytes_skip(rest, "u"))
        return add_character(out, take_utf16(rest));
    if (bytes_skip(rest, "U"))
        return add_character(out, take_digits(rest, 16, 8, 8));

    const int64_t value =
        bytes_skip(rest, "x") ? take_digits(rest, 16, 1, 2) : take_digits(rest, 8, 1, 3);
    if (!is_bytes)
        return add_character(out, value);
    buffer_add_char(out, (char)value);
    return value >= 0 && value <= UINT8_MAX;
}
