/* The fields in which two trees differ. */
#pragma once

#include "config/place.h"

/* `from` or `to` is NULL where a side lacks the field. */
typedef void diff_visitor(void *context, const struct place *place, const json_t *from,
                          const json_t *to);

/* Visits each difference. Arrays of equal length are compared element by element; arrays of
 * different lengths count as one difference. */
void diff_walk(const json_t *from, const json_t *to, const struct place *place, diff_visitor *visit,
               void *context);
