/*
 * Inputs that lie outside the project.
 *
 * Such a file is named by its absolute path, but the job may have reached it as ~/w, $SCRATCH/w or
 * ../w. From another account or checkout the same job would read another file, while the recorded
 * one still matched. So whatever the job may have built the path from must match too.
 */
#pragma once

#include "cli/watcher/plan.h"

/* Adds to `inputs` the variables and relative paths that lead to those of them which lie outside.
 */
void outside_add_origins(const struct watch_plan *plan, json_t *inputs);
