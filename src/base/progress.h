/* A progress bar on standard error, if that is a terminal and the work is not over at once. */
#pragma once

#include "base/scope.h"

struct progress;

/* The bar is erased when the scope closes. NULL, which the others take too, off a terminal. */
struct progress *progress_start(struct scope *scope, const char *label);

/* These add to the bytes that there are to do, and to those done. Thread-safe. */
void progress_expect(struct progress *progress, uint64_t bytes);
void progress_advance(struct progress *progress, uint64_t bytes);
