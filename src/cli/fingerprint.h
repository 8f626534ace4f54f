/* What the `expid fingerprint` commands share. */
#pragma once

#include "cli/command.h"

/* --json. */
extern const struct command_option fingerprint_options[];

/* A line for each member, or one line of JSON. Without --json, a `warning` is a note. */
void fingerprint_print(const struct invocation *call, json_t *reply);
