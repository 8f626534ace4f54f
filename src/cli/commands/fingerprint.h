/* What the `expid fingerprint` commands share. */
#pragma once

#include "cli/command.h"

/* --json. */
extern const struct command_option fingerprint_options[];

/* Prints a line for each member, with any `warning` on standard error. With --json, prints one line
 * of JSON. */
void fingerprint_print(const struct invocation *call, json_t *reply);
