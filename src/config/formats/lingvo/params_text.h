/* Lingvo's params.txt: a line of `key : value` for each parameter. */
#pragma once

#include "config/place.h"

/* The error for an abbreviated numpy array, in params.txt or in a Hyperparam. */
#define LINGVO_ELIDED "numpy has left out the middle of this array, so two configs could look alike"

/* Whether `name` can be a parameter's. */
bool params_is_name(struct bytes name);

/* Reads to the tree of lingvo.h, less `readFrom`. An error gives the line and the column. */
bool params_text_read(struct scope *scope, struct bytes text, const struct place *place,
                      json_t **tree, struct error *err);
