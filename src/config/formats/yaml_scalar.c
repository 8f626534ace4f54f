#include "config/formats/yaml_scalar.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "base/python_float.h"
#include "config/canonical.h"
#include "config/tree.h"

#include <ctype.h>
#include <math.h>
#include <openssl/bn.h>
#include <stdlib.h>

#define DIGITS "0123456789"

/* Converting to decimal takes quadratic time, so the length is limited. */
enum {
    LONGEST_IN_OTHER_BASE = 1024
};

/* `words` has a space before and after each. */
static bool is_among(const char *text, const char *words)
{
    const size_t size = strlen(text);
    if (size == 0 || strchr(text, ' '))
        return false;
    for (const char *found = words; (found = strstr(found + 1, text));)
        if (found[-1] == ' ' && found[size] == ' ')
            return true;
    return false;
}

static const char *skip_sign(const char *text)
{
    return text + (*text == '-' || *text == '+');
}

static bool consists_of(const char *text, const char *set)
{
    return *text && !text[strspn(text, set)];
}

/* Skips the base-60 parts of a number such as 1:30:59. */
static const char *skip_base60(const char *text)
{
    while (text[0] == ':' && isdigit((unsigned char)text[1]))
        text += text[1] <= '5' && isdigit((unsigned char)text[2]) ? 3 : 2;
    return text;
}

static bool is_int(const char *text)
{
    text = skip_sign(text);
    if (text[0] != '0')
        return isdigit((unsigned char)*text) && !*skip_base60(text + strspn(text, DIGITS "_"));
    if (text[1] == 'b' || text[1] == 'x')
        return consists_of(text + 2, text[1] == 'b' ? "01_" : DIGITS "abcdefABCDEF_");
    return consists_of(text, "01234567_");
}

static bool is_exponent(const char *text, bool needs_sign)
{
    return (*text == 'e' || *text == 'E') && consists_of(skip_sign(text + 1), DIGITS) &&
           (!needs_sign || skip_sign(text + 1) != text + 1);
}

static bool is_float(const char *text)
{
    const char *whole = skip_sign(text);
    if (is_among(whole, " .inf .Inf .INF ") || is_among(text, " .nan .NaN .NAN "))
        return true;
    if (!isdigit((unsigned char)(text[0] == '.' ? text[1] : whole[0])))
        return false;

    const size_t size = strspn(whole, DIGITS "_");
    const char *point = skip_base60(whole + size);
    const char *end = *point == '.' ? point + 1 + strspn(point + 1, DIGITS "_") : point;
    if (!*end || point != whole + size)
        return !*end && *point == '.';

    /* PyYAML takes an exponent only with a point and a sign. OmegaConf needs neither, provided that
     * the digits have no trailing or doubled underscore. */
    const bool is_tidy = size > 0 && whole[size - 1] != '_' && !memmem(whole, size, "__", 2);
    return (is_tidy || *point == '.') && is_exponent(end, !is_tidy);
}

enum scalar_type yaml_scalar_type(struct bytes text)
{
    if (strlen(text.data) != text.size)
        return SCALAR_STR;
    if (text.size == 0 || is_among(text.data, " ~ null Null NULL "))
        return SCALAR_NULL;
    if (is_among(text.data, " yes Yes YES no No NO true True TRUE false False FALSE on On ON "
                            "off Off OFF "))
        return SCALAR_BOOL;
    if (is_int(text.data))
        return SCALAR_INT;
    if (is_float(text.data))
        return SCALAR_FLOAT;
    return bytes_are(text, "<<") ? SCALAR_MERGE : SCALAR_STR;
}

static bool add_digits(BIGNUM *number, const char *digits, int base)
{
    for (const char *at = digits; *at; at++) {
        const int digit = hex_value(*at);
        if (digit < 0 || digit >= base)
            return false;
        BN_mul_word(number, (BN_ULONG)base);
        BN_add_word(number, (BN_ULONG)digit);
    }
    return *digits != '\0';
}

/* In base 60 the digits are decimal numbers, with colons between. */
static bool add_base60(BIGNUM *number, const char *digits)
{
    BIGNUM *part = NULL;
    bool ok = false;
    while (isdigit((unsigned char)*digits)) {
        digits += BN_dec2bn(&part, digits);
        ok = BN_mul_word(number, 60) && BN_add(number, number, part) && !*digits;
        digits += *digits == ':';
    }
    BN_free(part);
    return ok;
}

/* `text` is in lower case and has no underscores. NULL if it is no integer. */
static json_t *make_int(const char *text)
{
    const char *digits = skip_sign(text);
    if (digits[0] != '0' && consists_of(digits, DIGITS))
        return tree_integer(bytes_of(text + (*text == '+')));
    if (strlen(digits) > LONGEST_IN_OTHER_BASE)
        return NULL;

    int base = digits[0] == '0' ? 8 : 60;
    if (digits[0] == '0' && digits[1] && strchr("box", digits[1])) {
        base = digits[1] == 'b' ? 2 : digits[1] == 'o' ? 8 : 16;
        digits += 2;
    }
    BIGNUM *number = BN_new();
    json_t *value = NULL;
    if (base == 60 ? add_base60(number, digits) : add_digits(number, digits, base)) {
        BN_set_negative(number, *text == '-');
        char *decimal = BN_bn2dec(number);
        value = tree_integer(bytes_of(decimal));
        OPENSSL_free(decimal);
    }
    BN_free(number);
    return value;
}

/* Sums the parts between colons from the last to the first, so as to round as PyYAML does. */
static bool sum_base60(char *digits, double *sum)
{
    *sum = 0;
    for (double weight = 1;;) {
        char *colon = strrchr(digits, ':');
        char *part = colon ? colon + 1 : digits;
        char *end;
        *sum += strtod(part, &end) * weight;
        if (*end || !consists_of(part, DIGITS ".e+-"))
            return false;
        if (!colon || !isfinite(*sum))
            return true;
        *colon = '\0';
        weight *= 60;
    }
}

static json_t *make_float(char *text, bool *overflows)
{
    char *digits = text + (skip_sign(text) - text);
    const double sign = *text == '-' ? -1 : 1;
    if (is_among(digits, " .inf inf infinity "))
        return tree_double(sign * INFINITY);
    if (is_among(digits, " .nan nan "))
        return tree_double(NAN);

    double size;
    if (!sum_base60(digits, &size))
        return NULL;
    *overflows = !isfinite(size);
    return *overflows ? NULL : tree_double(sign * size);
}

static json_t *make_bool(const char *text)
{
    if (is_among(text, " yes true on "))
        return json_true();
    return is_among(text, " no false off ") ? json_false() : NULL;
}

bool yaml_scalar_value(enum scalar_type type, struct bytes text, json_t **value, struct error *err)
{
    if (type == SCALAR_STR || type == SCALAR_MERGE || type == SCALAR_NULL) {
        *value = type == SCALAR_NULL ? json_null() : json_stringn(text.data, text.size);
        return *value || error_set(err, ERROR_INPUT, "invalid Unicode");
    }

    SCOPE(scope);
    char *bare = scope_alloc(&scope, text.size + 1);
    for (size_t i = 0, size = 0; i < text.size; i++)
        if (text.data[i] != '_' || type == SCALAR_BOOL)
            bare[size++] = (char)(text.data[i] ? tolower((unsigned char)text.data[i]) : '?');

    bool overflows = false;
    *value = type == SCALAR_BOOL  ? make_bool(bare)
             : type == SCALAR_INT ? make_int(bare)
                                  : make_float(bare, &overflows);
    if (*value)
        return true;
    return error_set(err, ERROR_INPUT, "%s; if it is text, put it in quotes, with no tag",
                     overflows             ? "the number overflows a double"
                     : type == SCALAR_BOOL ? "not a valid boolean"
                                           : "not a valid number, or too long a one");
}

struct bytes yaml_scalar_key(struct scope *scope, enum scalar_type type, const json_t *value)
{
    if (json_is_string(value))
        return tree_bytes(value);
    if (type == SCALAR_FLOAT)
        return bytes_of(scope_text(scope, bytes_of(python_float(json_real_value(value)).text)));
    return canonical_bytes(scope, value);
}
