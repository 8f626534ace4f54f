/* The user's word that a training does not depend on its budget, which expid cannot check. */
#pragma once

#include "cli/command.h"

/* clang-format off */
#define BASIS_OPTIONS \
    {"budget-free", NULL, "the budget only says when to stop, so other budgets may resume this"}, \
    {"decay", "UNIT=N", "the same, but for a final decay of epochs=N, steps=N or fraction=N"}
/* clang-format on */

/* Sets `budget_free` and `decay` in the body of a claim or a checkpoint, if they were given. */
bool basis_read(const struct invocation *call, json_t *body, struct error *err);
