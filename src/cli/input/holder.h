/* Who holds a claim. */
#pragma once

#include "cli/command.h"

/* --holder and --ttl. */
extern const struct command_option holder_options[];

/*
 * Sets `holder`, and `ttl` if it was given. The default holder is the Slurm job and array task, so
 * that a requeued job takes over at once. Elsewhere it is new at each call.
 */
bool holder_read(const struct invocation *call, json_t *claim, struct error *err);

/* Makes those the member `claim` of `body`, if the command's flag --claim is given. */
bool holder_add_claim(const struct invocation *call, json_t *body, struct error *err);
