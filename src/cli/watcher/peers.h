/*
 * The other configs of a sweep. When a job cannot be seen, all the project's files count, and an
 * edit to one task's config would cost the results of every other task. A file is left out as a
 * peer of FILE if it lies beside FILE, has most of its fields, and nothing refers to it.
 */
#pragma once

#include "cli/watcher/plan.h"

/* Takes the peers of the plan's config out of the set `files`. */
void peers_drop(const struct watch_plan *plan, json_t *files);
