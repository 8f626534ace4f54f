#include "store/batch.h"

#include <libpq-fe.h>
#include <stdatomic.h>
#include <stdlib.h>

#define BATCH_MAX_BYTES (4 * MIB) /* unless one job alone is larger */
enum {
    ORDER_SLOTS = 1024,
    MAX_LOOKAHEAD = 4 * BATCH_MAX_JOBS
};

/* A result that several jobs read, each on its own thread. */
struct answer {
    PGresult *result;
    atomic_size_t readers;
    int indexes[]; /* of its rows, grouped by job */
};

static bool is_batched(const struct job *job)
{
    return job->query && job->query->tables[0];
}

static size_t size_of(const struct job *job)
{
    size_t size = 0;
    for (size_t table = 0; table < QUERY_MAX_TABLES; table++)
        size += job->tables[table].values.size;
    return size;
}

static size_t order_slot(const struct job *job)
{
    return (256U * job->order->digest[0] + job->order->digest[1]) % ORDER_SLOTS;
}

void batch_gather(struct job_list *queue, struct batch *batch)
{
    const struct job *first = TAILQ_FIRST(queue);
    const size_t most = is_batched(first) ? BATCH_MAX_JOBS : 1;
    bool is_behind[ORDER_SLOTS] = {0}; /* a job of that run has been passed over */
    size_t size = 0;
    size_t seen = 0;

    batch->count = 0;
    for (struct job *job = TAILQ_FIRST(queue), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->query == first->query && !(job->order && is_behind[order_slot(job)])) {
            TAILQ_REMOVE(queue, job, link);
            batch->jobs[batch->count++] = job;
            size += size_of(job);
        } else if (job->order) {
            is_behind[order_slot(job)] = true;
        }
        if (batch->count == most || size > BATCH_MAX_BYTES || ++seen == MAX_LOOKAHEAD)
            return;
    }
}

/* Appends one table of all the jobs: their numbers as an array, and then each column. */
static void append_table(struct buffer *out, const struct batch *batch, size_t table)
{
    SCOPE(scope);
    const size_t width = batch->jobs[0]->query->tables[table];
    struct buffer columns[1 + QUERY_MAX_COLUMNS] = {0};
    const struct table *sample = NULL;
    size_t count = 0;

    for (size_t i = 0; i < batch->count; i++) {
        count += batch->jobs[i]->tables[table].count;
        if (batch->jobs[i]->tables[table].count)
            sample = &batch->jobs[i]->tables[table];
    }
    for (size_t column = 0; sample && column <= width; column++) {
        columns[column].scope = &scope;
        param_append_array(&columns[column], column ? sample->types[column - 1] : SQL_INTEGER,
                           count);
    }

    for (size_t i = 0; i < batch->count; i++) {
        struct bytes values = buffer_bytes(&batch->jobs[i]->tables[table].values);
        while (values.size) {
            param_append_int32(&columns[0], sizeof(uint32_t));
            param_append_int32(&columns[0], (uint32_t)i);
            for (size_t column = 1; column <= width; column++) {
                const char *start = values.data;
                param_take(&values);
                buffer_append(&columns[column], start, (size_t)(values.data - start));
            }
        }
    }
    for (size_t column = 0; column <= width; column++) {
        const struct param array =
            param_bytes((struct bytes){columns[column].data, columns[column].size});
        param_append(out, &array);
    }
}

static PGresult *send_batch(struct session *session, const struct batch *batch,
                            enum session_failure *failure, struct error *err)
{
    const struct job *first = batch->jobs[0];
    if (!is_batched(first)) {
        unsigned types[QUERY_MAX_COLUMNS];
        for (size_t i = 0; i < QUERY_MAX_COLUMNS; i++)
            types[i] = first->tables[0].types[i];
        return session_send(session, first->query->sql, buffer_bytes(&first->tables[0].values),
                            types, failure, err);
    }

    SCOPE(scope);
    struct buffer encoded = {.scope = &scope};
    for (size_t table = 0; table < QUERY_MAX_TABLES && first->query->tables[table]; table++)
        append_table(&encoded, batch, table);
    return session_send(session, first->query->sql, buffer_bytes(&encoded), NULL, failure, err);
}

static void release_answer(void *context)
{
    struct answer *answer = context;
    if (--answer->readers == 0) {
        PQclear(answer->result);
        free(answer);
    }
}

static size_t job_of(const struct batch *batch, const PGresult *result, int row)
{
    return batch->count == 1 ? 0 : (size_t)row_integer((struct row){result, row}, "request");
}

/* Each job gets its rows in the order in which they came. */
static void deliver(const struct batch *batch, PGresult *result)
{
    const int count = PQntuples(result);
    struct answer *answer = memory_alloc(sizeof *answer + (size_t)count * sizeof(int));
    answer->result = result;
    answer->readers = 1;

    for (int row = 0; row < count; row++)
        batch->jobs[job_of(batch, result, row)]->rows.count++;
    size_t ends[BATCH_MAX_JOBS] = {0};
    for (size_t i = 0, start = 0; i < batch->count; start += batch->jobs[i++]->rows.count) {
        batch->jobs[i]->rows.result = result;
        batch->jobs[i]->rows.indexes = answer->indexes + start;
        ends[i] = start;
    }
    for (int row = 0; row < count; row++)
        answer->indexes[ends[job_of(batch, result, row)]++] = row;

    answer->readers += batch->count;
    for (size_t i = 0; i < batch->count; i++) {
        scope_adopt(batch->jobs[i]->scope, answer, release_answer);
        job_finish(batch->jobs[i], NULL);
    }
    release_answer(answer);
}

static void run_task(struct session *session, struct job *job)
{
    struct error err;
    const bool ok = job->task(session, job->context, &err);
    session_reset(session);
    job_finish(job, ok ? NULL : &err);
}

void batch_run(struct session *session, const struct batch *batch)
{
    session_reset(session);
    if (batch->jobs[0]->task) {
        run_task(session, batch->jobs[0]);
        return;
    }

    struct error err;
    enum session_failure failure;
    PGresult *result = send_batch(session, batch, &failure, &err);
    if (result) {
        deliver(batch, result);
        return;
    }

    /* Every write is idempotent, so it does not matter whether the first try was committed. */
    const bool is_settled = failure == SESSION_REFUSED && batch->count == 1;
    for (size_t i = 0; i < batch->count; i++) {
        const struct batch alone = {{batch->jobs[i]}, 1};
        const bool is_worth_trying = failure != SESSION_GIVEN_UP && !is_settled;
        result = is_worth_trying ? send_batch(session, &alone, &failure, &err) : NULL;
        if (result)
            deliver(&alone, result);
        else
            job_finish(alone.jobs[0], &err);
    }
}

static void release_result(void *result)
{
    PQclear(result);
}

bool batch_query(struct session *session, struct job *job, struct error *err)
{
    enum session_failure failure;
    PGresult *result = send_batch(session, &(struct batch){{job}, 1}, &failure, err);
    job->rows = (struct rows){result, NULL, (size_t)PQntuples(result)};
    return scope_adopt(job->scope, result, release_result) != NULL;
}
