/* Makes the end of a program's output fit to be stored and shown to a whole team. */
#pragma once

#include "identity/profile/catalog.h"

/*
 * The last lines of `output` as a terminal would show them, in valid UTF-8 and with credentials
 * masked. `words` and `variables` are the program's command and NAME=VALUE settings, each ending
 * with NULL: a secret among them is masked wherever it appears. The result is "" or fits in a
 * MEMBER_TEXT.
 */
const char *output_last_lines(struct scope *scope, const struct profile *profile,
                              struct bytes output, const char *const *words,
                              const char *const *variables);
