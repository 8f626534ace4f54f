/* What declaring an equivalence and importing one have in common. */
#pragma once

#include "config/members.h"

/* Checks what lies inside the members `any_value`, `files` and `inputs`, whose types are right. */
bool equivalences_check_terms(const json_t *terms, struct error *err);
