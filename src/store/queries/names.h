/* Names, tags and notes. A row shows a name from its column `name` on. */
#pragma once

#include "store/engine/job.h"

/*
 * One row, with `refusal` and `made`. Without a `target` the name is removed, and the row shows
 * what it was. `expected` may be NULL, or zeros for a name that is free.
 */
struct job *names_set(struct scope *scope, const char *name, const struct id *target,
                      const struct id *expected, const char *author);

struct job *names_get(struct scope *scope, const char *name);
struct job *names_list(struct scope *scope, const char *prefix, struct page page);

/* One row, with `refusal`. `changes` has any of add_tags, remove_tags and note. `expected_note`
 * may be NULL. */
struct job *names_annotate(struct scope *scope, const struct id *node, const json_t *changes,
                           const char *expected_note, const char *author);
