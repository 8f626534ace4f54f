/*
 * Files that the job writes, and that its next launch would use as it finds them.
 *
 * What a job writes is as a rule no input. But a job that makes a file only when it is absent, or
 * that adds to a file and then reads it, acts on what is there. If such a file were passed over,
 * someone could replace it and still be given the old result. What the job will do with the file is
 * known only when it reports, so these inputs are worked out then.
 */
#pragma once

#include "cli/watcher/plan.h"
#include "watch/event.h"

/* Each table is keyed by paths whose links are resolved. */
struct leftovers {
    json_t *missed;   /* the set of those that the job looked for in vain */
    json_t *filled;   /* the set of those that it then wrote, or wrote in such a directory */
    json_t *created;  /* the set of those whose making would have failed, had they been there */
    json_t *appended; /* the version that each had when the job first added to it */
    json_t *asked;    /* the set of those that it asked about, which tells their sizes */
    json_t *made;     /* the set of the directories that it made */
    json_t *replaced; /* the set of the files that it found there, and wrote over */
    json_t *listed;   /* by directory that it made and then listed, its version then */
    json_t *walked;   /* the set of those in which it went on to read a file */
    json_t *read;     /* the version that the job first read, of one that it had made */
};

void leftovers_open(struct scope *scope, struct leftovers *leftovers);

/* Notes what the job did to a file. `is_own` says that the job has written all of its content. */
void leftovers_note(struct leftovers *leftovers, const struct event *event, const char *path,
                    bool is_own);

/* The version of the file before the job added to it, or `version` if the job has not. */
uint64_t leftovers_version_before(const struct leftovers *leftovers, const char *path,
                                  uint64_t version);

/* Adds the sizes that files had before the job added to them: of those that it asked about if
 * `of_asked`, and of all but logs if `of_all`. */
void leftovers_add_sizes(const struct leftovers *leftovers, const struct project *project,
                         bool of_asked, bool of_all, json_t *inputs);

/* Adds them to `inputs`, as they are now. */
void leftovers_add_inputs(const struct leftovers *leftovers, const struct project *project,
                          json_t *inputs);

/* Adds the directories that it made, for a job that claims a piece of work by making one. */
void leftovers_add_claims(const struct leftovers *leftovers, const struct project *project,
                          json_t *inputs);
