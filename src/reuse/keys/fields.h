/*
 * A model and its data stages as one flat object, in which equivalences can swap values.
 *
 * Two different models never have the same fields, and a field means the same in every model that
 * has it. So an array is one field, since its third element may be anything. The exception is a
 * command, whose words are named after the option that they follow.
 */
#pragma once

#include "identity/compare.h"

/* Besides these, each field is named by its stage and its pointer, as in /model/optimizer/lr. */
#define FIELD_CODE "code"       /* the digest of `code`, less its variables and options, in hex */
#define FIELD_PROFILE "profile" /* the `rules` of the model and of its data */
#define FIELD_PARENTS "parents" /* the corpus, and the model's extra parents */

/* `wholes` has, as keys, the names of the objects that are to be one field. It may be NULL. */
json_t *fields_of(struct scope *scope, const struct chain *chain, const json_t *wholes);

struct id fields_code(const json_t *fields);
