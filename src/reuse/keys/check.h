/* What may not be declared. */
#pragma once

#include "reuse/keys/equivalence.h"

/* Refuses an equivalence that changes the data, the parents or the budget, or declares nothing. */
bool equivalence_check(const struct catalog *catalog, const struct equivalence *equivalence,
                       struct error *err);

/* Refuses a migration of a profile that has moved already, or one that would close a circle. */
bool equivalence_check_migration(const struct equivalences *all,
                                 const struct equivalence *migration, struct error *err);

/* Whether today's rules count some fields that `from` was stored without, and `to` has them. */
bool equivalence_restores_fields(const struct catalog *catalog,
                                 const struct equivalence *equivalence);
