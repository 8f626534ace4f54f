/* The files that a job may have read though no event has counted them. */
#pragma once

#include "cli/watcher/trace.h"

/* Code that is found at run time names places outside, whose first reads we have passed over. */
void unseen_add_late_places(struct trace *trace);

/* Fills `trace->tracked`, for a job that the library could not follow. */
void unseen_add_tracked(struct trace *trace);
