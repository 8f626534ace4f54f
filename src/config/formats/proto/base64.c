#include "config/formats/proto/base64.h"

#include <openssl/evp.h>

struct bytes base64_encode(struct scope *scope, struct bytes bytes)
{
    unsigned char *text = scope_alloc(scope, (bytes.size + 2) / 3 * 4 + 1);
    const int size = EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.size);
    return (struct bytes){(const char *)text, (size_t)size};
}

static int digit_value(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    if (c >= 'a' && c <= 'z')
        return c - 'a' + 26;
    if (c >= '0' && c <= '9')
        return c - '0' + 52;
    return c == '+' || c == '-' ? 62 : c == '/' || c == '_' ? 63 : -1;
}

/* Written here because OpenSSL's decoder takes only the standard alphabet, and counts padding as
 * data. */
bool base64_decode(struct scope *scope, struct bytes text, struct bytes *bytes)
{
    char *data = scope_alloc(scope, text.size / 4 * 3 + 3);
    size_t size = 0;
    unsigned bits = 0;
    unsigned held = 0;
    bool is_padded = false;

    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        const int value = digit_value(c);
        is_padded |= c == '=';
        if (c == '=' || c == '\n' || c == '\r')
            continue;
        if (value < 0 || is_padded)
            return false;
        bits = (bits & 0xFF) << 6 | (unsigned)value;
        held += 6;
        if (held >= 8) {
            held -= 8;
            data[size++] = (char)(bits >> held);
        }
    }
    *bytes = (struct bytes){data, size};
    return held < 6;
}
