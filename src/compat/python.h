/* Values as Python 3 prints them, which is what several systems hash. Each function appends. */
#pragma once

#include "base/buffer.h"

/* repr of a str, given as valid UTF-8. What is printable follows utf8proc's Unicode version. */
void python_repr_text(struct buffer *out, struct bytes text);

void python_repr_bytes(struct buffer *out, struct bytes bytes);
void python_repr_float(struct buffer *out, double value);
