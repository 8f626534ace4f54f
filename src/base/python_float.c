#include "base/python_float.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct number_text python_float(double value)
{
    struct number_text number;
    if (value == 0 || (fabs(value) >= 1e-4 && fabs(value) < 1e16)) {
        /* In this range Python differs from ECMAScript only by adding ".0" to whole numbers. */
        const struct number_text size = number_format(fabs(value));
        snprintf(number.text, sizeof number.text, "%s%.24s%s", signbit(value) ? "-" : "", size.text,
                 strchr(size.text, '.') ? "" : ".0");
        return number;
    }
    const struct decimal decimal = number_shortest(fabs(value));
    snprintf(number.text, sizeof number.text, "%s%c%s%.16se%+03hd", value < 0 ? "-" : "",
             decimal.digits[0], decimal.count > 1 ? "." : "", decimal.digits + 1,
             (short)(decimal.point - 1));
    return number;
}
