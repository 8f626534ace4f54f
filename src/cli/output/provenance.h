/* How an attempt's provenance is shown. */
#pragma once

#include <jansson.h>

/* Prints a blank line, a heading and the parts. Prints nothing if `provenance` is NULL. */
void provenance_print(const char *claim, const json_t *provenance);
