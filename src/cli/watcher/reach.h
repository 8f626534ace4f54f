/* Which paths can be a job's inputs. `places` is the set of those that its strings name. */
#pragma once

#include "cli/watcher/plan.h"

/* Whether it lies in the project, among the results of other attempts, or in a named place. */
bool reach_is_near(const struct watch_plan *plan, const json_t *places, const char *path);

/* Whether a use of it counts. All do but those of installed software, and of what never counts. */
bool reach_is_watched(const struct watch_plan *plan, const json_t *places, const char *path);

/* Whether what the job leaves there is likely to be there for its next launch, on any node. */
bool reach_is_lasting(const struct watch_plan *plan, const char *path);

/* To read what looks like a back-up is to ask for it, so this makes it one of the `places`. */
void reach_note_read(const struct watch_plan *plan, json_t *places, const char *path);

/* Whether it is a directory that any job looks at on the way to its own files. */
bool reach_is_on_the_way(const struct project *project, const char *directory);
