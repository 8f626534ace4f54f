/* Brings a database up to the migrations in sql/, which are compiled in. */
#pragma once

#include "base/error.h"

/* All or nothing, under a lock. Refuses a database that a newer expid has migrated. */
bool migrate(const char *database, struct error *err);
