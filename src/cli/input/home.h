/* The data directory, and the admin token that is saved in it. */
#pragma once

#include "cli/command.h"

/* --data-dir. */
extern const struct command_option home_options[];

/* --data-dir or EXPID_DATA_DIR; else /var/lib/expid for root, and expid under XDG_DATA_HOME. */
bool home_directory(const struct invocation *call, const char **directory, struct error *err);

/* EXPID_ADMIN_TOKEN, or else the saved token. ERROR_UNAUTHORIZED if there is neither. */
bool home_find_token(const struct invocation *call, const char **token, struct error *err);

/* The same, but makes and saves one, with mode 0600, if there is neither. */
bool home_ensure_token(const struct invocation *call, const char **token, struct error *err);
