/*
 * The files that git does not track, which a job that cannot be seen may have read.
 *
 * The job's logs and outputs lie among them. Only its having written them tells them apart, which
 * it may do at any time. So these inputs are worked out anew whenever it reports.
 */
#pragma once

#include "cli/watcher/trace.h"

/* Adds to `inputs` each such file or directory that is as it was when the job started. */
void untracked_add_inputs(const struct trace *trace, json_t *inputs);
