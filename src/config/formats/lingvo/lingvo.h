/*
 * Lingvo's hyperparameters as a config. A Params is an object, a list is an array, and None, bools,
 * numbers and strings are JSON's. Any other value is an object with one key, such as `tupleVal` or
 * `dtypeVal`; a parameter's name has no capitals, so the two cannot be confused.
 *
 * params.txt and the Hyperparam message each lose something that the other keeps, so the member
 * `readFrom` says which was read, and the two never share an ID.
 */
#pragma once

#include "config/place.h"

/*
 * Reads params.txt as a string, or a Hyperparam in any form that proto_read takes. An object
 * without `items` is taken to be such a config already. The scope owns the tree.
 */
bool lingvo_read(struct scope *scope, const json_t *config, const struct place *place,
                 json_t **tree, struct error *err);
