/*
 * Batching must not change what any one job sees. Jobs for the same run keep their order of
 * arrival, even when they are of different queries; otherwise a checkpoint could overtake the claim
 * that it is recorded under. And one job's error must not fail the others, so after an error each
 * job is sent again alone. That may repeat a write whose commit went unreported, which is why every
 * write must be idempotent.
 */
#include "store/engine/batch.h"

#include <libpq-fe.h>
#include <stdatomic.h>
#include <stdlib.h>

#define BATCH_MAX_BYTES MIB /* unless a single job is larger */
enum {
    ORDER_SLOTS = 1024,
    MAX_LOOKAHEAD = 4 * BATCH_MAX_JOBS
};

/* A result that several jobs read, each on its own thread. The last of them frees it. */
struct answer {
    PGresult *result;
    atomic_size_t readers;
};

static bool is_batched(const struct job *job)
{
    return job->query && job->query->tables[0];
}

static size_t size_of(const struct job *job)
{
    size_t size = job->common ? size_of(job->common) : 0;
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
    const size_t most = is_batched(first) && first->pool != POOL_LONG ? BATCH_MAX_JOBS : 1;
    bool is_behind[ORDER_SLOTS] = {
        0}; /* whether an earlier job for that run has been left behind */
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

static bool are_alike(const struct job *a, const struct job *b)
{
    for (size_t table = 0; table < QUERY_MAX_TABLES; table++)
        if (!bytes_equal(buffer_bytes(&a->tables[table].values),
                         buffer_bytes(&b->tables[table].values)))
            return false;
    return true;
}

/* What is sent: the jobs, and after them each distinct common part once. */
struct parts {
    const struct job *items[2 * BATCH_MAX_JOBS];
    size_t count;
};

static void number_parts(const struct batch *batch, struct parts *parts)
{
    parts->count = batch->count;
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job->number = (int)i;
        parts->items[i] = job;
        if (!job->common)
            continue;
        size_t place = batch->count;
        while (place < parts->count && !are_alike(parts->items[place], job->common))
            place++;
        if (place == parts->count)
            parts->items[parts->count++] = job->common;
        job->common->number = (int)place - (int)ARRAY_LEN(parts->items);
    }
}

/* Binds one table of all the parts: their numbers as an array, and then each column. */
static void bind_table(struct scope *scope, struct statement *statement, const struct parts *parts,
                       size_t table)
{
    const char *prefix = parts->items[0]->query->tables[table];
    const struct table *sample = NULL;
    size_t count = 0;

    for (size_t i = 0; i < parts->count; i++) {
        count += parts->items[i]->tables[table].count;
        if (parts->items[i]->tables[table].count)
            sample = &parts->items[i]->tables[table];
    }
    if (!sample)
        return;

    const size_t width = sample->width;
    struct buffer *columns = SCOPE_ARRAY(scope, struct buffer, 1 + width);
    for (size_t column = 0; column <= width; column++) {
        columns[column].scope = scope;
        param_append_array(&columns[column],
                           column ? sample->columns[column - 1].type : SQL_INTEGER, count);
    }

    for (size_t i = 0; i < parts->count; i++) {
        struct bytes values = buffer_bytes(&parts->items[i]->tables[table].values);
        while (values.size) {
            param_append_int32(&columns[0], sizeof(uint32_t));
            param_append_int32(&columns[0], (uint32_t)parts->items[i]->number);
            for (size_t column = 1; column <= width; column++) {
                const char *start = values.data;
                param_take(&values);
                buffer_append(&columns[column], start, (size_t)(values.data - start));
            }
        }
    }
    for (size_t column = 0; column <= width; column++)
        statement_bind(statement, prefix, column ? sample->columns[column - 1].name : "requests", 0,
                       buffer_bytes(&columns[column]));
}

static PGresult *send_batch(struct session *session, const struct batch *batch,
                            enum session_failure *failure, struct error *err)
{
    const struct job *first = batch->jobs[0];
    struct statement statement = {.sql = first->query->sql};
    SCOPE(scope);
    if (is_batched(first)) {
        struct parts parts;
        number_parts(batch, &parts);
        for (size_t table = 0; table < QUERY_MAX_TABLES && first->query->tables[table]; table++)
            bind_table(&scope, &statement, &parts, table);
    } else {
        statement_bind_row(&statement, &first->tables[0]);
    }
    return session_send(session, &statement, failure, err);
}

static void release_answer(void *context)
{
    struct answer *answer = context;
    if (--answer->readers == 0) {
        PQclear(answer->result);
        free(answer);
    }
}

/* Adds each row's index to the list of every job that it is for. */
static void sort_rows(const struct batch *batch, const PGresult *result, struct buffer *lists)
{
    for (int row = 0; row < PQntuples(result); row++) {
        const int64_t number =
            batch->count == 1 ? 0 : row_integer((struct row){result, row}, "request");
        if (number >= 0)
            buffer_append(&lists[number], &row, sizeof row);
        for (size_t i = 0; number < 0 && i < batch->count; i++)
            if (batch->jobs[i]->common && batch->jobs[i]->common->number == number)
                buffer_append(&lists[i], &row, sizeof row);
    }
}

/* Each job gets its rows in the order in which they came. */
static void deliver(const struct batch *batch, PGresult *result)
{
    struct buffer lists[BATCH_MAX_JOBS];
    for (size_t i = 0; i < batch->count; i++)
        lists[i] = (struct buffer){.scope = batch->jobs[i]->rows_scope};
    sort_rows(batch, result, lists);

    struct answer *answer = memory_alloc(sizeof *answer);
    *answer = (struct answer){result, batch->count + 1};
    for (size_t i = 0; i < batch->count; i++) {
        struct job *job = batch->jobs[i];
        job->rows = (struct rows){result, (int *)lists[i].data, lists[i].size / sizeof(int)};
        scope_adopt(job->rows_scope, answer, release_answer);
        job_finish(job, NULL);
    }
    release_answer(answer);
}

static void run_task(struct session *session, struct job *job)
{
    struct error err;
    struct arena arena = {0};
    arena_use_for_json(&arena);
    const bool ok = job->task(session, job->context, &err);
    arena_use_for_json(NULL);
    arena_close(&arena);
    session_release(session);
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

bool batch_query(struct session *session, struct job *job, struct error *err)
{
    enum session_failure failure;
    PGresult *result = send_batch(session, &(struct batch){{job}, 1}, &failure, err);
    job->rows = rows_adopt(job->scope, result);
    return result != NULL;
}
