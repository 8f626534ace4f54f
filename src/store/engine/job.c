#include "store/engine/job.h"

#include <assert.h>
#include <libpq-fe.h>
#include <stdatomic.h>

#define SMALL_RESULT (64 * KIB)

static struct job *job_in(struct scope *scope)
{
    struct job *job = SCOPE_NEW(scope, struct job);
    job->scope = job->rows_scope = scope;
    return job;
}

struct job *job_new(struct scope *scope, const struct query *query, struct params params)
{
    struct job *job = job_in(scope);
    job->query = query;
    job->pool = query->pool == POOL_WRITE && !query->tables[0] ? POOL_EDIT : query->pool;
    if (params.count)
        job_add_row(job, 0, params);
    return job;
}

void job_add_row(struct job *job, size_t table, struct params params)
{
    assert(table == 0 || job->query->tables[table]);
    table_add_row(&job->tables[table], job->scope, params);
}

struct job *job_common(struct job *job)
{
    if (!job->common)
        job->common = job_new(job->scope, job->query, NO_PARAMS);
    return job->common;
}

struct job *job_task(struct scope *scope, enum pool pool,
                     bool (*task)(struct session *, void *context, struct error *), void *context)
{
    struct job *job = job_in(scope);
    job->pool = pool;
    job->task = task;
    job->context = context;
    return job;
}

struct job *job_watch(struct scope *scope, const struct id *subject, int64_t state_version,
                      double deadline)
{
    struct job *job = job_in(scope);
    job->subject = subject;
    job->state_version = state_version;
    job->deadline = deadline;
    return job;
}

struct job *job_refresh(struct scope *scope)
{
    return job_in(scope);
}

static atomic_size_t held_bytes;

size_t job_held_bytes(void)
{
    return held_bytes;
}

static void stop_holding(void *context)
{
    held_bytes -= *(const size_t *)context;
}

void job_finish(struct job *job, const struct error *err)
{
    const struct pg_result *result = job->rows.result;
    if (job->rows.count && PQresultMemorySize(result) > SMALL_RESULT) {
        size_t *share = SCOPE_NEW(job->rows_scope, size_t);
        *share = PQresultMemorySize(result) / (size_t)PQntuples(result) * job->rows.count;
        held_bytes += *share;
        scope_adopt(job->rows_scope, share, stop_holding);
    }
    if (err)
        job->error = memcpy(SCOPE_NEW(job->scope, struct error), err, sizeof *err);
    job->wake(job->waiter);
}
