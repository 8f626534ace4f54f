/* Who holds a claim. */
#pragma once

#include "cli/command.h"

/* --holder and --ttl. */
extern const struct command_option holder_options[];

/* Sets the claim's `holder`, and its `ttl` if one was given. Under Slurm the default holder is the
 * job and array task, so that a requeued job takes its claim over at once. Elsewhere each call
 * makes up a unique holder. */
bool holder_read(const struct invocation *call, json_t *claim, struct error *err);

/* If --claim is given, adds a `claim` with the holder and ttl to `body`. */
bool holder_add_claim(const struct invocation *call, json_t *body, struct error *err);
