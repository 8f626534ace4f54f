/* What declaring an equivalence and importing one have in common. */
#pragma once

#include "config/members.h"

/* clang-format off */
#define TERM_MEMBERS {"any_value", MEMBER_ARRAY}, {"files", MEMBER_OBJECT}, {"inputs", MEMBER_ARRAY}
/* clang-format on */

/* Checks what lies inside TERM_MEMBERS, which have been checked themselves. */
bool equivalences_check_terms(const json_t *terms, struct error *err);
