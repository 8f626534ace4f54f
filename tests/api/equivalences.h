/* What the tests of equivalences share. */
#pragma once

#include "api/fixture.h"

/* Declares two experiments' models equivalent. `more` has further members, or is "". */
struct answer *equate(const struct answer *from, const struct answer *to, const char *more);

/* The same, which must succeed. Gives the ID. */
const char *equated(const struct answer *from, const struct answer *to, const char *more);

struct answer *undo(const char *equivalence);
