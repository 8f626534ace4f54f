#include "store/store.h"

#include "base/thread.h"
#include "store/background.h"
#include "store/engine/batch.h"
#include "store/engine/migrate.h"
#include "store/engine/poller.h"
#include "store/queries/rekey.h"
#include "store/ticker.h"

enum {
    MAX_WORKERS = 3
};

#define MAX_HELD (384 * MIB)

static const struct {
    const char *name;
    size_t workers;
    size_t max_waiting;
    double max_queued; /* the seconds that a job may wait in the queue */
    double timeout;    /* the seconds that a statement may take */
} pools[POOL_COUNT] = {
    [POOL_LOOKUP] = {"lookup", 1, 8192, 10, 10}, [POOL_FIND] = {"find", 1, 8192, 10, 10},
    [POOL_WRITE] = {"write", 1, 8192, 30, 30}, /* One worker, so that writes keep their order. */
    [POOL_EDIT] = {"edit", 2, 8192, 30, 30},     [POOL_LONG] = {"long", 1, 8192, 30, 30},
    [POOL_SWEEP] = {"sweep", 2, 256, 30, 30},    [POOL_SLOW] = {"slow", 3, 256, 10, 30},
    [POOL_SEARCH] = {"search", 3, 256, 10, 20},  [POOL_BULK] = {"bulk", 2, 256, 60, 600},
};

const struct buckets store_batch_buckets = {{1, 2, 4, 8, 16, 32, 64, 128, BATCH_MAX_JOBS}};

struct queue {
    struct store *store;
    enum pool pool;
    pthread_t workers[MAX_WORKERS];
    struct histogram batch_sizes;
    atomic_size_t busy;
    atomic_uint_fast64_t microseconds;

    struct monitor monitor; /* guards the rest */
    struct job_list jobs;
    size_t count;
    uint64_t refused;
    bool is_stopping;
};

struct store {
    struct database database;
    struct poller *poller;
    struct background *background;
    struct ticker *ticker;
    struct queue queues[POOL_COUNT];
    atomic_bool is_stopping;
};

bool store_is_answering(struct store *store, struct error *err)
{
    if (store->is_stopping)
        return error_set(err, ERROR_UNAVAILABLE, "the server is stopping");
    return poller_is_fresh(store->poller, err);
}

static bool is_worth_waiting(void *store, struct error *err)
{
    return store_is_answering(store, err);
}

static bool next_batch(struct queue *queue, struct batch *batch)
{
    monitor_enter(&queue->monitor);
    while (!queue->count && !queue->is_stopping)
        monitor_wait(&queue->monitor);
    const bool has_work = queue->count > 0;
    if (has_work) {
        batch_gather(&queue->jobs, batch);
        queue->count -= batch->count;
    }
    monitor_leave(&queue->monitor);
    return has_work;
}

static struct session session_for(struct store *store, enum pool pool)
{
    return (struct session){&store->database, pools[pool].timeout, is_worth_waiting,
                            .context = store, .only_looks_up = pool <= POOL_FIND};
}

static void run_measured(struct queue *queue, struct session *session, const struct batch *batch)
{
    const double began = clock_now();
    histogram_observe(&queue->batch_sizes, &store_batch_buckets, batch->count);
    atomic_fetch_add_explicit(&queue->busy, 1, memory_order_relaxed);
    batch_run(session, batch);
    atomic_fetch_sub_explicit(&queue->busy, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&queue->microseconds, (uint64_t)((clock_now() - began) * 1e6),
                              memory_order_relaxed);
}

/*
 * Waits while finished answers hold too much memory. Workers can fetch faster than replies go out,
 * and no other limit counts what they have fetched. Fails if the batch has waited too long.
 */
static bool await_turn(const struct queue *queue, const struct job *oldest, struct error *err)
{
    const double deadline = oldest->queued + pools[queue->pool].max_queued;
    while (queue->pool != POOL_WRITE && job_held_bytes() > MAX_HELD && clock_now() < deadline)
        clock_sleep(0.005);
    if (clock_now() >= deadline)
        return error_set(err, ERROR_UNAVAILABLE,
                         "this call waited %g seconds behind others like it; try again",
                         pools[queue->pool].max_queued);
    return store_is_answering(queue->store, err);
}

static void *work(void *context)
{
    struct queue *queue = context;
    struct session session = session_for(queue->store, queue->pool);
    struct batch batch;
    while (next_batch(queue, &batch)) {
        struct error err;
        if (await_turn(queue, batch.jobs[0], &err))
            run_measured(queue, &session, &batch);
        else
            for (size_t i = 0; i < batch.count; i++)
                job_finish(batch.jobs[i], &err);
        session_release(&session);
    }
    session_close(&session);
    return NULL;
}

bool store_open(struct scope *scope, const char *database, struct store **opened, struct error *err)
{
    struct store *store = *opened = SCOPE_NEW(scope, struct store);
    store->database = (struct database){database, .server = id_random()};
    if (!migrate(&store->database, err) || !rekey_for_built_ins(&store->database, err) ||
        !poller_start(scope, &store->database, &store->poller, err))
        return false;

    for (enum pool pool = 0; pool < POOL_COUNT; pool++) {
        struct queue *queue = &store->queues[pool];
        *queue = (struct queue){store, pool, .monitor = MONITOR_INIT};
        TAILQ_INIT(&queue->jobs);
        for (size_t i = 0; i < pools[pool].workers; i++)
            queue->workers[i] = thread_start(work, queue);
    }
    store->ticker = ticker_start(scope, store);
    store->background = background_start(scope, store, session_for(store, POOL_BULK));
    return true;
}

void store_submit(struct store *store, struct job *job)
{
    static const struct error full = {
        ERROR_UNAVAILABLE, .message = "the server takes no more work for the database; try again"};
    if (!job->query && !job->task) {
        poller_watch(store->poller, job);
        return;
    }

    struct queue *queue = &store->queues[job->pool];
    job->queued = clock_now();
    monitor_enter(&queue->monitor);
    const bool has_room = queue->count < pools[job->pool].max_waiting && !queue->is_stopping;
    if (has_room) {
        TAILQ_INSERT_TAIL(&queue->jobs, job, link);
        queue->count++;
    } else {
        queue->refused++;
    }
    monitor_leave(&queue->monitor);

    if (has_room)
        monitor_signal(&queue->monitor);
    else
        job_finish(job, &full);
}

const struct settings *store_settings(struct store *store, struct scope *scope)
{
    return poller_settings(store->poller, scope);
}

struct pool_state store_pool(struct store *store, enum pool pool)
{
    struct queue *queue = &store->queues[pool];
    monitor_enter(&queue->monitor);
    const struct pool_state state = {.name = pools[pool].name,
                                     .workers = pools[pool].workers,
                                     .busy = queue->busy,
                                     .waiting = queue->count,
                                     .max_waiting = pools[pool].max_waiting,
                                     .refused = queue->refused,
                                     .microseconds = queue->microseconds,
                                     .batch_sizes = &queue->batch_sizes};
    monitor_leave(&queue->monitor);
    return state;
}

void store_hurry(struct store *store)
{
    poller_hurry(store->poller);
}

void store_stop(struct store *store)
{
    store->is_stopping = true;
    ticker_stop(store->ticker);
    background_stop(store->background);
    poller_stop(store->poller);
    for (enum pool pool = 0; pool < POOL_COUNT; pool++) {
        struct queue *queue = &store->queues[pool];
        monitor_set(&queue->monitor, &queue->is_stopping);
        for (size_t i = 0; i < pools[pool].workers; i++)
            pthread_join(queue->workers[i], NULL);
    }
}
