/* The ignore rule: takes out the fields that a request itself says do not affect its result. */
#pragma once

#include "identity/rules/pass.h"

/* The member under which a config lists what was ignored in it. */
#define IGNORED_KEY "<ignored>"
#define IGNORE_WARNING "not_ignored"

/* Reads a request's `ignore`, which may be NULL. Then `ignored` is set to NULL. Names apply to the
 * config that the request calls `subject`: "model", "corpus" or "config". */
bool ignore_read(struct scope *scope, const json_t *list, const char *subject,
                 struct ignored **ignored, struct error *err);

/* Adds what the config itself lists, as a stored one does, to the pass's `ignored`. Refuses to
 * ignore the budget. `section` is the config's name in the request. */
bool ignore_prepare(struct pass *pass, const char *section, struct error *err);

/* Takes the fields out. A pass whose `ignored` is NULL is left alone. */
void ignore_apply(struct pass *pass);

/* Adds a warning for each entry that matched nothing, or matched something that had to stay. */
void ignore_warn(const struct ignored *ignored, json_t *warnings);
