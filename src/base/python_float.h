/* Doubles as Python writes them. */
#pragma once

#include "base/number.h"

/* repr(value), for a finite `value`: 1.0, 0.0001, 1e-05, 1e+16, -0.0. */
struct number_text python_float(double value);
