/* The config files that a command names, which must count in its ID as its code does. */
#pragma once

#include "base/scope.h"

/* Their paths, but for that of `config`, which may be NULL. `words` ends with NULL. */
json_t *named_files(struct scope *scope, const char *const *words, const char *config);
