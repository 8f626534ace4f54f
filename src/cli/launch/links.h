/*
 * A result that links to a file elsewhere, such as checkpoints/last.pt, changes when a later job
 * writes over that file. So it serves only while the file is as the job left it.
 */
#pragma once

#include "cli/watcher/plan.h"

/* Adds to `inputs` what the links in `directory` lead to outside it. The other name of a hard link
 * cannot be found, so if `with_hard` it counts by its own. */
void links_add_inputs(const struct watch_plan *plan, const char *directory, bool with_hard,
                      json_t *inputs);
