/* The call into toml++, which is C++. This header is both C and C++. */
#pragma once

#include <jansson.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives a new reference, or NULL and the line, column and cause in `fault`. It recurses as deep as
 * the text is nested. `scalars` make the tree's numbers. */
struct toml_scalars {
    json_t *(*integer)(json_int_t value);
    json_t *(*real)(double value);
};

json_t *toml_parse(const char *text, size_t size, const struct toml_scalars *scalars,
                   json_error_t *fault);

#ifdef __cplusplus
}
#endif
