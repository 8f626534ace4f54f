/* Who did what and when. */
#pragma once

#include "store/engine/job.h"

struct history_reading {
    struct page page;
    bool newest_first;
    const struct id *node; /* these two may be NULL */
    const char *name;

    int64_t head; /* set by the job: the latest seq, up to which nothing can still appear */
    struct job *job;
};

/* A page of events, each from its column `seq` on. */
struct job *history_read(struct scope *scope, struct history_reading *reading);

/* Ends when there is an event after `head`. */
struct job *history_watch(struct scope *scope, int64_t head, double deadline);
