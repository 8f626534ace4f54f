#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number mantissa * 10^exponent. */
static struct decimal decimal_of(uint64_t mantissa, int exponent)
{
    for (; mantissa % 10 == 0; mantissa /= 10)
        exponent++;

    struct decimal decimal = {0};
    for (uint64_t rest = mantissa; rest; rest /= 10)
        decimal.count++;
    for (int i = decimal.count; i--; mantissa /= 10)
        decimal.digits[i] = (char)('0' + mantissa % 10);
    decimal.point = decimal.count + exponent;
    return decimal;
}

/* A fast path, without printf, for numbers that people type, such as 0.002. Both operands of the
 * division are exact, so it rounds as strtod would. No two decimals of up to 15 digits read as the
 * same double, so the first match is the shortest. */
static bool find_short(double value, struct decimal *decimal)
{
    double scale = 1;
    for (int places = 0; places <= 22 && value * scale < 1e15; places++) {
        const uint64_t mantissa = (uint64_t)llrint(value * scale);
        if (mantissa && (double)mantissa / scale == value) {
            *decimal = decimal_of(mantissa, -places);
            return true;
        }
        scale *= 10;
    }
    return false;
}

static bool reads_back(uint64_t mantissa, int exponent, double value)
{
    char text[48];
    snprintf(text, sizeof text, "%llue%d", (unsigned long long)mantissa, exponent);
    return strtod(text, NULL) == value;
}

struct decimal number_shortest(double value)
{
    struct decimal decimal;
    if (find_short(value, &decimal))
        return decimal;

    int power;
    const bool is_power_of_two = frexp(value, &power) == 0.5;
    for (int count = value < DBL_MIN ? 1 : DBL_DIG;; count++) {
        char text[48];
        snprintf(text, sizeof text, "%.*e", count - 1, value);

        uint64_t mantissa = 0;
        const char *c = text;
        for (; *c != 'e'; c++)
            if (*c != '.')
                mantissa = 10 * mantissa + (uint64_t)(*c - '0');
        const int exponent = (int)strtol(c + 1, NULL, 10) - (count - 1);

        if (count == DBL_DECIMAL_DIG || strtod(text, NULL) == value)
            return decimal_of(mantissa, exponent);
        /* Doubles lie twice as far apart above a power of two as below it. So the next decimal up
         * may read back as `value` even though the nearest one does not. */
        if (is_power_of_two && reads_back(mantissa + 1, exponent, value))
            return decimal_of(mantissa + 1, exponent);
    }
}

struct number_text number_format(double value)
{
    struct number_text number = {"0"};
    if (value == 0)
        return number;

    char *out = number.text;
    if (value < 0)
        *out++ = '-';
    const struct decimal decimal = number_shortest(fabs(value));
    const int count = decimal.count;
    const int point = decimal.point;

    if (point <= -6 || point > 21) {
        *out++ = decimal.digits[0];
        if (count > 1)
            out = stpcpy(stpcpy(out, "."), decimal.digits + 1);
        snprintf(out, 8, "e%+hd", (short)(point - 1));
        return number;
    }
    for (int i = point > 0 ? 0 : point - 1; i < count || i < point; i++) {
        if (i == point)
            *out++ = '.';
        *out++ = (char)(i >= 0 && i < count ? decimal.digits[i] : '0');
    }
    return number;
}
