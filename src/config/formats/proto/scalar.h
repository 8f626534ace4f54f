/* Scalars, to and from a tree. A `json_t *` is a new reference, or NULL after an error. */
#pragma once

#include "config/formats/proto/descriptor.h"

/* An integer of magnitude below 2^64, with either sign. */
struct integer {
    bool is_negative;
    uint64_t magnitude;
};

/* False unless `digits` are one or more digits in that base, which fit. */
bool integer_parse(struct bytes digits, unsigned base, uint64_t *magnitude);

/* False unless `value` is a whole number, or a string of digits after an optional `-`. */
bool integer_of_tree(const json_t *value, struct integer *integer);

bool integer_fits(struct integer integer, unsigned bits, bool is_signed);

/* In two's complement. */
static inline uint64_t integer_bits(struct integer integer)
{
    return integer.is_negative ? 0 - integer.magnitude : integer.magnitude;
}

/* False unless `text` is a decimal number, with nothing around it, that fits a double. */
bool real_parse(struct bytes text, double *real);

/* False unless `value` is a number, or a string that spells one, "NaN" or "Infinity". */
bool real_of_tree(const json_t *value, double *real);

/* The IEEE 754 bits of a float or a double, with one pattern for every NaN. */
uint64_t real_bits(double real, unsigned bits);

/* For a field of any type that is written as an integer: bools and enums too. */
json_t *scalar_integer(const struct proto_field *field, struct integer integer, struct error *err);

json_t *scalar_enum(const struct proto_field *field, struct bytes name, struct error *err);
json_t *scalar_real(const struct proto_field *field, double real, struct error *err);

/* For a field of strings or bytes. */
json_t *scalar_bytes(const struct proto_field *field, struct bytes bytes, struct error *err);

/* Says what the field takes. Returns NULL. */
json_t *scalar_refuse(const struct proto_field *field, struct error *err);
