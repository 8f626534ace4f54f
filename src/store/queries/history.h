/* Who did what and when. */
#pragma once

#include "store/engine/job.h"

/* Each member may be NULL. The times are in ISO 8601. */
struct history_filter {
    const char *author;
    const char *action;
    const char *type;
    const char *since;
    const char *until;
};

struct history_reading {
    struct page page;
    bool newest_first;
    const struct id *node; /* these two may be NULL */
    const char *name;
    struct history_filter filter;

    int64_t head; /* set by the job: the latest seq, up to which nothing can still appear */
    struct job *job;
};

/* A page of events, each from its column `seq` on. */
struct job *history_read(struct scope *scope, struct history_reading *reading);

/* A page of each day's entries, grouped by author, action and type, each from its column `day` on.
 * It goes by the filter's `author`, `action` and `until`. `utc_offset` is in minutes. */
struct job *history_by_day(struct scope *scope, const struct history_filter *filter,
                           int64_t utc_offset, struct page page);

/* Ends when there is an event after `head`. */
struct job *history_watch(struct scope *scope, int64_t head, double deadline);
