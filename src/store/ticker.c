#include "store/ticker.h"

#include "base/thread.h"

static const double interval = 0.5;

struct ticker {
    struct store *store;
    pthread_t thread;

    struct monitor monitor; /* guards the rest */
    bool is_answered;
    bool is_stopping;
};

static void wake(void *context)
{
    struct ticker *ticker = context;
    monitor_set(&ticker->monitor, &ticker->is_answered);
}

/* A tick that fails is simply missing, which is how the database learns of the outage. */
static void *run(void *context)
{
    static const struct query query = {POOL_WRITE, .sql = "SELECT code.tick()"};
    struct ticker *ticker = context;
    for (bool goes_on = true; goes_on;) {
        SCOPE(scope);
        struct job *job = job_new(&scope, &query, NO_PARAMS);
        job->wake = wake;
        job->waiter = ticker;
        store_submit(ticker->store, job);

        monitor_enter(&ticker->monitor);
        while (!ticker->is_answered)
            monitor_wait(&ticker->monitor);
        ticker->is_answered = false;
        if (!ticker->is_stopping)
            monitor_wait_until(&ticker->monitor, clock_now() + interval);
        goes_on = !ticker->is_stopping;
        monitor_leave(&ticker->monitor);
    }
    return NULL;
}

struct ticker *ticker_start(struct scope *scope, struct store *store)
{
    struct ticker *ticker = SCOPE_NEW(scope, struct ticker);
    *ticker = (struct ticker){store, .monitor = MONITOR_INIT};
    ticker->thread = thread_start(run, ticker);
    return ticker;
}

void ticker_stop(struct ticker *ticker)
{
    monitor_set(&ticker->monitor, &ticker->is_stopping);
    pthread_join(ticker->thread, NULL);
}
