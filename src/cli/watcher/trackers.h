/* Finds the runs that a job starts in W&B and MLflow, by the files that those write for each run.
 */
#pragma once

#include <jansson.h>

/* If the job's write to `path` shows a new run, adds it to `trackers`, an object by the run's ID.
 */
void trackers_note_write(json_t *trackers, const char *path);
