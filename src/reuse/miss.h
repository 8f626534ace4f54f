/* Why a model has no checkpoint, when a model that is nearly the same has one. */
#pragma once

#include "identity/compare.h"

/*
 * One line, such as "src/model.py has changed since model 27187073", from the comparison of that
 * stored model with the one that was asked for. NULL if they differ in more than code and a few
 * fields, since the two are then simply different experiments.
 */
const char *miss_describe(struct scope *scope, const struct comparison *comparison,
                          const struct id *model);
