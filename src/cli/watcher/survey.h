/*
 * The files that may be inputs of a job, found before it starts. Afterwards they could not be told
 * from its outputs. Paths are absolute.
 */
#pragma once

#include "cli/watcher/plan.h"

#include <time.h>

struct survey {
    json_t *named;  /* the version of each existing file that a string names */
    json_t *places; /* the set of all the paths that strings name, whether or not they exist */

    /* These count only if the job is not seen. */
    json_t *files; /* the set of the project's tracked files, and of those in named directories */
    json_t *directories; /* the set of those in which the named files lie */
    json_t *trees;       /* the set of directories that have too many files to list */
    bool is_under_git;
};

/* Only what a set of strings names. */
void survey_texts(struct scope *scope, const struct watch_plan *plan, json_t *texts,
                  struct survey *survey);

/* What the plan's strings name, and the project's files. */
void survey_take(struct scope *scope, const struct watch_plan *plan, struct survey *survey);

/* Adds the files that git neither tracks nor ignores to what survey_take has found. */
void survey_add_untracked(const struct watch_plan *plan, struct survey *survey);

/* The set of the files and whole directories that git does not track, even if it ignores them. */
json_t *survey_list_untracked(struct scope *scope, const struct project *project);

/* One that has been written since `time`, other than the result at `uri`. NULL if there is none. */
const char *survey_find_newer(struct scope *scope, const struct watch_plan *plan, const char *uri,
                              const struct timespec *time);
