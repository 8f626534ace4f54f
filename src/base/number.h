/* Doubles as text. Pure and thread-safe.
 *
 * These digits are part of the canonical bytes that are hashed, so they must never change. A
 * different spelling of any number would give a new ID to every config that holds it, and stored
 * results would no longer be found. */
#pragma once

#include "base/common.h"

/* The number 0.DIGITS * 10^point. */
struct decimal {
    char digits[24];
    int count;
    int point;
};

/* The fewest digits that read back as `value`, which is finite and above zero. */
struct decimal number_shortest(double value);

struct number_text {
    char text[32];
};

/* A finite `value` as ECMAScript prints it, which is what RFC 8785 asks for. */
struct number_text number_format(double value);
