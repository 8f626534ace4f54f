/* A progress bar on standard error. It appears only on a terminal, and only if the work lasts
 * longer than a moment. */
#pragma once

#include "base/scope.h"

struct progress;

/* The bar is erased when the scope closes. Returns NULL if standard error is not a terminal; the
 * functions below accept NULL and do nothing. */
struct progress *progress_start(struct scope *scope, const char *label);

/* These add to the total number of bytes, and to the number done. Thread-safe. */
void progress_expect(struct progress *progress, uint64_t bytes);
void progress_advance(struct progress *progress, uint64_t bytes);
