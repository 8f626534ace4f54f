/* Which checkpoints may be the best by a recorded metric. */
#pragma once

#include "base/common.h"

#include <jansson.h>

/*
 * `metrics` has an object, or NULL, for each checkpoint, oldest first. For each metric this marks
 * the first checkpoint with the lowest value and the first with the highest, unless the metric's
 * name shows that only one of them can be the best.
 */
void metrics_mark_best(const json_t *const *metrics, size_t count, bool *is_best);

/* Marks a few that can stand for all of these, whatever else metrics_mark_best is given with them.
 */
void metrics_mark_telling(const json_t *const *metrics, size_t count, bool *is_telling);
