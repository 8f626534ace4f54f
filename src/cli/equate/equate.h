/* One use of `expid equate`. commands/equate.c takes it through these steps. */
#pragma once

#include "cli/project/project.h"
#include "cli/remote/remote.h"

struct equating {
    struct scope *scope;
    struct remote remote; /* its body is the declaration */
    struct project project;
    json_t *old, *new;   /* the two models, as the service shows them */
    json_t *checkpoints; /* of the old model's equivalents and then of itself, oldest first */
};

/* terms.c: finds the models, and sets `from`, `to`, `any_value` and `inputs`. */
bool equate_read_terms(struct equating *it, struct error *err);

/* Adds to `files` the outputs of the data stages that only the new model has. */
bool equate_add_stages(struct equating *it, struct error *err);

/* files.c: sets `files`, the digests of what the new model may read and the old one did not. */
bool equate_add_files(struct equating *it, struct error *err);

/* unread.c: takes out of `files`, a set of absolute paths, those that cannot be such a file. `code`
 * is the set of the new model's own. */
void equate_drop_unread(const struct equating *it, json_t *code, json_t *files);
