/*
 * Work for the store. An HTTP thread fills in a job and submits it; a store thread finishes it.
 *
 * A batched query is one statement for all the jobs of that query that are waiting. A job adds
 * rows to the query's tables, and the statement gets each column of each table as one array
 * parameter, named by the table's prefix and the column's name. Each table also has the column
 * `requests`, with the number of the job that each row came from. A table without rows is not sent,
 * so the function's arguments for it must default to NULL. The answer's column `request` holds a
 * job's number, which leads each row back to its job.
 *
 * What many jobs have alike, such as the corpus of a sweep, is a job's common part. It is sent
 * once, under a negative number, and its rows go to every job that has it.
 */
#pragma once

#include "store/engine/session.h"

#include <sys/queue.h>

/*
 * Each pool has its own connections, so that none holds up another. Those up to POOL_SWEEP serve
 * launchers, and the indexer gives way to them.
 */
enum pool {
    POOL_LOOKUP,
    POOL_FIND, /* says what a name or an ID stands for, which comes before most other work */
    POOL_WRITE,
    POOL_EDIT, /* gets the queries of POOL_WRITE that are not batched, as each takes a whole trip */
    POOL_LONG, /* look-ups that read many checkpoints, and so go one at a time */
    POOL_SWEEP,
    POOL_SLOW,   /* lists */
    POOL_SEARCH, /* which may first have to index */
    POOL_BULK,   /* whatever reads a whole registry */
    POOL_COUNT,
};

enum {
    QUERY_MAX_TABLES = 8
};

struct query {
    enum pool pool;
    const char *sql; /* see statement.h */
    /* The prefix of each table, which may be "". Without any, the query is not batched. */
    const char *tables[QUERY_MAX_TABLES];
};

struct job {
    struct scope *scope;
    struct scope *rows_scope; /* which holds a query's rows; `scope` unless they are to go sooner */
    enum pool pool;
    const struct query *query;
    struct table tables[QUERY_MAX_TABLES];
    struct job *common;
    int number; /* its place in its batch */
    /* If set, jobs with the same node here take effect in the order of their arrival. */
    const struct id *order;

    /* A task has this in place of a query, to run several statements with C between them. */
    bool (*task)(struct session *session, void *context, struct error *err);
    void *context;

    /* A watch has these in place of either: see job_watch. */
    const struct id *subject;
    int64_t state_version;
    double deadline;

    void (*wake)(void *waiter);
    void *waiter;
    TAILQ_ENTRY(job) link;
    double queued;

    /* The outcome. */
    struct rows rows;
    const struct error *error;
};

TAILQ_HEAD(job_list, job);

/*
 * Makes a job. `params` are its first row, or its parameters if the query is not batched. They are
 * copied.
 */
struct job *job_new(struct scope *scope, const struct query *query, struct params params);
void job_add_row(struct job *job, size_t table, struct params params);

/* The common part of a job whose query is batched. It takes rows as the job does. */
struct job *job_common(struct job *job);

/*
 * Makes a task. It may use the scope while it runs, since the request is suspended. It is not
 * retried.
 */
struct job *job_task(struct scope *scope, enum pool pool,
                     bool (*task)(struct session *, void *context, struct error *), void *context);

/* Ends when the subject's state_version is no longer `state_version`, or at `deadline`, a reading
 * of clock_now. */
struct job *job_watch(struct scope *scope, const struct id *subject, int64_t state_version,
                      double deadline);

/* Ends when the store's settings have been read afresh. */
struct job *job_refresh(struct scope *scope);

/* The memory that large answers hold until their requests end, in the whole process. */
size_t job_held_bytes(void);

/* Wakes the waiter, who may free the job at once. `err` is NULL for success. */
void job_finish(struct job *job, const struct error *err);
