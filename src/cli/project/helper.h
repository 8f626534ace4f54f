/* Running a helper program, such as git, for what it prints. Thread-safe. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

/*
 * Runs `words`, which ends with NULL, with `input` on its standard input. A NUL follows `output`.
 * Fails unless it exits with 0, and the error then has the last line of its standard error.
 */
bool helper_run(struct scope *scope, const char *const *words, struct bytes input,
                struct bytes *output, struct error *err);
