/* A command line, read as if it were a config. */
#pragma once

#include "base/scope.h"
#include "identity/budget.h"

/*
 * Calls `each` for every `--key value`, `--key=value`, `key=value` and lone `--key`, whose value is
 * true. Any other word has the key "". `command` is a string or an array of words, and is split at
 * white space. Values are strings, and last only for the call. Stops once `each` returns false.
 */
void arguments_read(const json_t *command,
                    bool (*each)(void *context, const char *key, json_t *value), void *context);

/* A config with just that one field, so that rules can be matched against an argument. */
json_t *arguments_as_field(struct scope *scope, const char *key, json_t *value);

/* The unit of a value `{epochs}` or `{steps}`, which a launcher replaces with the budget. */
enum unit arguments_budget_unit(const json_t *value);
