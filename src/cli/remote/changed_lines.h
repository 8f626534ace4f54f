/* The lines in which the code of two attempts differs. */
#pragma once

#include "cli/remote/remote.h"

/*
 * Adds `lines` to the reply of a comparison of two stored nodes, if both have a provenance and the
 * source can be reached. Where it cannot be, a note says why.
 */
bool changed_lines_add(struct remote *remote, const char *from, const char *to, struct error *err);

void changed_lines_print(const json_t *comparison);
