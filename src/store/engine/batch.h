/* Turns waiting jobs into one statement, and its answer into theirs. */
#pragma once

#include "store/engine/job.h"

enum {
    BATCH_MAX_JOBS = 256
};

struct batch {
    struct job *jobs[BATCH_MAX_JOBS];
    size_t count;
};

/* Takes the first job of a queue that is not empty, and those that can go with it. */
void batch_gather(struct job_list *queue, struct batch *batch);

/* Runs and finishes them. After an error each is tried again alone. */
void batch_run(struct session *session, const struct batch *batch);

/* For a task: runs one job's query in its transaction, and fills in the job's rows. No retry. */
bool batch_query(struct session *session, struct job *job, struct error *err);
