/* Making a database fit for this release: its tables by sql/migrations/, and its sql/code/. */
#pragma once

#include "store/engine/session.h"

/*
 * Applies the migrations that the database lacks, loads this release's code unless it is there, and
 * fills in `code_schema`. All or nothing. Refuses a database that this release is too old for.
 */
bool migrate(struct database *database, struct error *err);

/*
 * For a running server whose code schema has gone: loads it again, or says why this release may no
 * longer serve the database. It never migrates. After a failure, close the session.
 */
bool migrate_reload_code(struct session *session, struct error *err);
