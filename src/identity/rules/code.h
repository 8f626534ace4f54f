/* Launchers describe a program by the top-level field `code`: an object of file paths, $VARIABLE
 * and --option keys, each with a digest, and of labels, each with the value "label". These keys are
 * not settings, whatever they look like. If a rule dropped the file `credentials` as a secret, or
 * `logger.py` as a logging option, an edit to that file would not change the model's ID. */
#pragma once

#include "config/place.h"

/* Whether the field at `place` in a config is such a member of `code`. */
bool code_is_entry(const struct place *place, const json_t *value);
