#include "store/search/indexer.h"

#include "base/log.h"
#include "base/thread.h"
#include "store/search/index.h"

static const double interval = 1;
/* Launchers that keep their pools busier than this leave the indexer a small share of the time. */
static const double busy_load = 0.15;
static const double busy_share = 0.05;

struct indexer {
    struct store *store;
    struct session session;
    pthread_t thread;
    double rests_until; /* while launchers are busy; shelving goes on meanwhile */
    double looked;      /* when it last looked at them */
    double worked;      /* seconds that their pools had taken by then */

    struct monitor monitor;
    bool is_stopping;
};

static bool are_launchers_busy(struct indexer *indexer)
{
    const double now = clock_now();
    double worked = 0;
    for (enum pool pool = POOL_LOOKUP; pool <= POOL_SWEEP; pool++)
        worked += (double)store_pool(indexer->store, pool).microseconds / 1e6;
    const bool is_busy = worked - indexer->worked > busy_load * (now - indexer->looked);
    indexer->looked = now;
    indexer->worked = worked;
    return is_busy;
}

/* Indexes for about one interval, or until there is nothing left to do or launchers get busy. */
static bool take_turn(struct indexer *indexer, bool *has_more, struct error *err)
{
    SCOPE(scope);
    struct session *session = &indexer->session;
    struct horizon horizon;
    if (!index_find_horizon(session, &scope, store_settings(indexer->store, &scope), &horizon, err))
        return false;
    while (!horizon.is_shelved)
        if (!store_is_answering(indexer->store, err) || !index_shelve(session, &horizon, err))
            return false;
    if (!session_script(session, "SELECT roll_up()", err))
        return false;

    bool must_yield = are_launchers_busy(indexer);
    const double deadline = clock_now() + interval;
    if (must_yield && clock_now() < indexer->rests_until)
        return true;
    do {
        const double began = clock_now();
        if (!store_is_answering(indexer->store, err) ||
            !index_any_block(session, &horizon, has_more, err))
            return false;
        indexer->rests_until = began + (clock_now() - began) / busy_share;
        must_yield = must_yield || (*has_more && are_launchers_busy(indexer));
    } while (*has_more && !must_yield && clock_now() < deadline);

    *has_more = *has_more && !must_yield;
    return true;
}

static bool rest(struct indexer *indexer, double seconds)
{
    monitor_enter(&indexer->monitor);
    if (!indexer->is_stopping)
        monitor_wait_until(&indexer->monitor, clock_now() + seconds);
    const bool goes_on = !indexer->is_stopping;
    monitor_leave(&indexer->monitor);
    return goes_on;
}

static void *run(void *context)
{
    struct indexer *indexer = context;
    bool has_more = false;
    bool has_complained = false;
    while (rest(indexer, has_more ? 0 : interval)) {
        struct error err;
        has_more = false;
        session_reset(&indexer->session);
        const bool ok = take_turn(indexer, &has_more, &err);
        session_reset(&indexer->session);
        if (indexer->session.is_swollen)
            session_close(&indexer->session);

        /* A database that is away is the poller's to report. */
        const bool is_broken = !ok && err.code != ERROR_UNAVAILABLE;
        if (is_broken && !has_complained)
            log_event(LOG_ERROR, "index.failed", "%s", err.message);
        has_complained = is_broken;
        has_more = has_more && ok;
    }
    session_close(&indexer->session);
    return NULL;
}

struct indexer *indexer_start(struct scope *scope, struct store *store, struct session session)
{
    struct indexer *indexer = SCOPE_NEW(scope, struct indexer);
    *indexer = (struct indexer){store, session, .looked = clock_now(), .monitor = MONITOR_INIT};
    indexer->thread = thread_start(run, indexer);
    return indexer;
}

void indexer_stop(struct indexer *indexer)
{
    monitor_set(&indexer->monitor, &indexer->is_stopping);
    pthread_join(indexer->thread, NULL);
}
