#include "store/search/encoding.h"

#include "base/number.h"
#include "config/canonical.h"
#include "config/tree.h"

#include <math.h>

enum {
    EXPONENT_BIAS = 0x8000,
    LONGEST_EXACT_INTEGER = 15, /* digits */
};

void term_begin(struct buffer *term, enum subject subject, struct bytes name, char as)
{
    term->size = 0;
    buffer_add_char(term, (char)subject);
    buffer_add_bytes(term, name);
    buffer_add_char(term, '\0');
    if (as)
        buffer_add_char(term, as);
}

void term_add_text(struct buffer *term, struct bytes text)
{
    if (text.size <= TERM_MAX_TEXT) {
        buffer_add_bytes(term, text);
        return;
    }
    const struct id digest = id_of(text);
    buffer_append(term, text.data, TERM_MAX_TEXT);
    buffer_add_bytes(term, id_bytes(&digest));
}

bool terms_is_number(const json_t *value)
{
    struct bytes text = tree_bytes(value);
    if (!text.data)
        return json_is_number(value);
    bytes_skip(&text, "-");
    return bytes_are(text, "Infinity") ||
           (text.size > LONGEST_EXACT_INTEGER && text.size <= TERM_MAX_TEXT &&
            text.data[0] != '0' && strspn(text.data, "0123456789") == text.size);
}

/*
 * In decimal, so that integers past 2^53 stay apart: a sign, the exponent, the digits and an end
 * that sorts before any digit. Below zero, every byte is inverted.
 */
static void add_decimal(struct buffer *term, bool is_negative, int point, struct bytes digits)
{
    while (digits.data[digits.size - 1] == '0')
        digits.size--;
    const size_t start = term->size;
    buffer_add_char(term, (char)0xC0);
    buffer_add_char(term, (char)((point + EXPONENT_BIAS) >> 8));
    buffer_add_char(term, (char)(point + EXPONENT_BIAS));
    buffer_add_bytes(term, digits);
    buffer_add_char(term, '\1');
    for (size_t i = start; is_negative && i < term->size; i++)
        term->data[i] = (char)~term->data[i];
}

static void add_number(struct buffer *term, const json_t *value)
{
    struct bytes text = tree_bytes(value);
    const double number = json_number_value(value);
    if (text.data) {
        const bool is_negative = bytes_skip(&text, "-");
        const bool is_infinite = bytes_are(text, "Infinity");
        add_decimal(term, is_negative, is_infinite ? EXPONENT_BIAS - 1 : (int)text.size,
                    is_infinite ? bytes_of("1") : text);
    } else if (number == 0) {
        buffer_add_char(term, (char)0x80); /* between the two signs */
        buffer_add(term, "000");
    } else {
        const struct decimal decimal = number_shortest(fabs(number));
        add_decimal(term, number < 0, decimal.point,
                    (struct bytes){decimal.digits, (size_t)decimal.count});
    }
}

bool term_is_container(const json_t *value)
{
    return json_is_object(value) || json_is_array(value);
}

bool term_is_flat(const json_t *value)
{
    if (json_array_size(value) > TERM_MAX_FIELDS)
        return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (term_is_container(json_array_get(value, i)))
            return false;
    return json_object_size(value) == 0;
}

void term_make(struct buffer *term, enum subject subject, struct bytes name, char as,
               const json_t *value)
{
    SCOPE(scope);
    term_begin(term, subject, name, as);
    if (as == AS_NUMBER)
        add_number(term, value);
    else if (as)
        term_add_text(term, as == AS_TEXT ? tree_bytes(value) : canonical_bytes(&scope, value));
}

size_t term_head_size(struct bytes name)
{
    return name.size + 3;
}

void term_roughen(struct buffer *term, struct bytes name)
{
    term->data[term_head_size(name) - 1] = AS_ROUGH;
    term->size = term_head_size(name) + ROUGH_SIZE;
}

void term_make_fact(struct buffer *term, const char *name, struct bytes value)
{
    term_begin(term, SUBJECT_NODE, bytes_of(name), AS_TEXT);
    term_add_text(term, value);
}
