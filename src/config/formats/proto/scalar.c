#include "config/formats/proto/scalar.h"

#include "base/digest.h"
#include "base/number.h"
#include "config/formats/proto/base64.h"
#include "config/tree.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool integer_parse(struct bytes digits, unsigned base, uint64_t *magnitude)
{
    *magnitude = 0;
    for (size_t i = 0; i < digits.size; i++) {
        const unsigned digit = (unsigned)hex_value(digits.data[i]);
        if (digit >= base || *magnitude > (UINT64_MAX - digit) / base)
            return false;
        *magnitude = *magnitude * base + digit;
    }
    return digits.size > 0;
}

bool integer_of_tree(const json_t *value, struct integer *integer)
{
    if (json_is_integer(value)) {
        const json_int_t number = json_integer_value(value);
        *integer =
            (struct integer){number < 0, number < 0 ? 0 - (uint64_t)number : (uint64_t)number};
        return true;
    }
    /* A long integer literal was read as a double that prints as those digits but may not equal
     * them. So take the printed digits, and not the double's value. */
    const struct number_text printed = number_format(json_real_value(value));
    struct bytes text = json_is_real(value) ? bytes_of(printed.text) : tree_bytes(value);
    integer->is_negative = bytes_skip(&text, "-");
    return integer_parse(text, 10, &integer->magnitude);
}

bool integer_fits(struct integer integer, unsigned bits, bool is_signed)
{
    const uint64_t largest = UINT64_MAX >> (64 - bits + is_signed);
    if (integer.is_negative)
        return integer.magnitude <= (is_signed ? largest + 1 : 0);
    return integer.magnitude <= largest;
}

bool real_parse(struct bytes text, double *real)
{
    SCOPE(scratch);
    const char *copy = scope_text(&scratch, text);
    char *end;
    *real = strtod(copy, &end);
    return text.size > 0 && end == copy + text.size &&
           strspn(copy, "0123456789+-.eE") == text.size && isfinite(*real);
}

bool real_of_tree(const json_t *value, double *real)
{
    const struct bytes text = tree_bytes(value);
    if (json_is_number(value))
        *real = json_number_value(value);
    else if (bytes_are(text, "NaN") || bytes_are(text, "Infinity") || bytes_are(text, "-Infinity"))
        *real = strtod(text.data, NULL);
    else
        return real_parse(text, real);
    return true;
}

uint64_t real_bits(double real, unsigned bits)
{
    const union {
        double real;
        uint64_t bits;
    } wide = {isnan(real) ? NAN : real};
    const union {
        float real;
        uint32_t bits;
    } narrow = {(float)wide.real};
    return bits == 32 ? narrow.bits : wide.bits;
}

json_t *scalar_refuse(const struct proto_field *field, struct error *err)
{
    SCOPE(scratch);
    const struct proto_traits *traits = &proto_traits[field->type];
    struct buffer takes = {.scope = &scratch};
    if (field->enumeration) {
        const char *digits;
        json_t *name;
        json_object_foreach (field->enumeration->names, digits, name)
            buffer_format(&takes, "%s%s = %s", takes.size ? ", " : "one of ",
                          json_string_value(name), digits);
    } else if (field->type == PROTO_BOOL) {
        buffer_add(&takes, "true or false");
    } else if (traits->bits) {
        buffer_format(&takes, "a whole number that fits %s", traits->name);
    } else if (traits->wire != WIRE_BYTES) {
        buffer_format(&takes, "a number that fits a %s", traits->name);
    } else {
        buffer_add(&takes, field->type == PROTO_STRING ? "a string, in UTF-8"
                                                       : "a string of bytes, in JSON as base64");
    }
    error_set(err, ERROR_INPUT, "must be %s", buffer_text(&takes));
    return NULL;
}

json_t *scalar_integer(const struct proto_field *field, struct integer integer, struct error *err)
{
    const struct proto_traits *traits = &proto_traits[field->type];
    if (!integer_fits(integer, traits->bits, traits->is_signed))
        return scalar_refuse(field, err);
    if (field->type == PROTO_BOOL)
        return json_boolean(integer.magnitude);
    if (!field->enumeration && integer.magnitude <= UINT32_MAX)
        return json_integer((json_int_t)integer_bits(integer));

    char digits[24];
    snprintf(digits, sizeof digits, "%s%" PRIu64,
             integer.is_negative && integer.magnitude ? "-" : "", integer.magnitude);
    if (!field->enumeration)
        return tree_integer(bytes_of(digits));
    /* A number without a name is refused, since naming it later would change an ID. */
    json_t *name = json_object_get(field->enumeration->names, digits);
    return name ? json_copy(name) : scalar_refuse(field, err);
}

json_t *scalar_enum(const struct proto_field *field, struct bytes name, struct error *err)
{
    struct integer number;
    if (!integer_of_tree(json_object_getn(field->enumeration->numbers, name.data, name.size),
                         &number))
        return scalar_refuse(field, err);
    return scalar_integer(field, number, err);
}

/* The shortest decimal that reads back as the same float. These digits are hashed, so they must
 * never change. The search starts at FLT_DIG digits, except for subnormal floats, which have less
 * precision. */
static double shortest_float(float value)
{
    for (int count = fabsf(value) < FLT_MIN ? 1 : FLT_DIG;; count++) {
        char text[32];
        snprintf(text, sizeof text, "%.*e", count - 1, (double)value);
        const double read = strtod(text, NULL);
        if ((float)read == value || count == FLT_DECIMAL_DIG)
            return read;
    }
}

json_t *scalar_real(const struct proto_field *field, double real, struct error *err)
{
    if (field->type == PROTO_DOUBLE || !isfinite(real))
        return tree_double(real);
    return isfinite((float)real) ? json_real(shortest_float((float)real))
                                 : scalar_refuse(field, err);
}

json_t *scalar_bytes(const struct proto_field *field, struct bytes bytes, struct error *err)
{
    SCOPE(scratch);
    if (field->type == PROTO_BYTES)
        bytes = base64_encode(&scratch, bytes);
    json_t *value = json_stringn(bytes.data, bytes.size);
    return value ? value : scalar_refuse(field, err);
}
