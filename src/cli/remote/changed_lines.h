/* The lines in which the code of two attempts differs. */
#pragma once

#include "cli/remote/remote.h"

/*
 * Sets `lines` to those between two stored nodes, or to NULL unless both have a provenance and the
 * source can be reached. Where it cannot be, a note says why.
 */
bool changed_lines_find(struct remote *remote, const char *from, const char *to, json_t **lines,
                        struct error *err);

void changed_lines_print(const json_t *lines);
