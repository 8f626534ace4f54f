/* A config that pulls in other files is not the whole recipe: an edit to them would keep its ID. */
#pragma once

#include "config/place.h"

/* Refuses such a model config, unless it has `code` or `command`. A launch adds those, and counts
 * the files that its program reads. */
bool includes_check(const json_t *model, const struct place *place, struct error *err);
