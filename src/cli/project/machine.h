/*
 * Parallelism that the command leaves to the machine. `torchrun --nproc-per-node=gpu` trains with
 * another batch size on a machine with more GPUs, though no word of the command differs.
 */
#pragma once

#include "cli/project/project.h"

/* Adds to the array `names` each input, such as machine:gpus, that a command or script needs. */
void machine_add_for_script(const char *text, json_t *names);

/* The same for source in any other language, which may count the GPUs itself. */
void machine_add_for_source(const char *text, json_t *names);

/* The digest of machine:PART, or NULL if there is no such part. */
const char *machine_digest(struct scope *scope, const struct project *project, const char *part);
