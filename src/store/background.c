#include "store/background.h"

#include "base/log.h"
#include "base/thread.h"
#include "store/engine/servers.h"
#include "store/queries/stats.h"
#include "store/search/indexer.h"

static const double interval = 1;

struct background {
    struct session session;
    struct indexer indexer;
    pthread_t thread;

    struct monitor monitor; /* guards the rest */
    bool is_stopping;
};

static bool roll_up_totals(struct background *background, struct error *err)
{
    return stats_roll_up(&background->session, err);
}

static bool drop_unused_code(struct background *background, struct error *err)
{
    return servers_drop_unused_code(&background->session, err);
}

static bool update_index(struct background *background, struct error *err)
{
    return indexer_take_turn(&background->indexer, &background->session, interval, err);
}

/* One that fails does not keep the others from running. */
static const struct chore {
    bool (*run)(struct background *background, struct error *err);
    const char *failure; /* the event that is logged when it begins to fail */
} chores[] = {
    {roll_up_totals, "totals.failed"},
    {drop_unused_code, "housekeeping.failed"},
    {update_index, "index.failed"},
};

static void run_chore(struct background *background, const struct chore *chore, bool *is_failing)
{
    struct error err;
    session_reset(&background->session);
    const bool ok =
        store_is_answering(background->indexer.store, &err) && chore->run(background, &err);
    session_release(&background->session);

    /* A database that is away is the poller's to report. */
    const bool is_broken = !ok && err.code != ERROR_UNAVAILABLE;
    if (is_broken && !*is_failing)
        log_event(LOG_ERROR, chore->failure, "%s", err.message);
    *is_failing = is_broken;
}

/* False once the store is stopping. */
static bool rest(struct background *background, double seconds)
{
    monitor_enter(&background->monitor);
    if (!background->is_stopping)
        monitor_wait_until(&background->monitor, clock_now() + seconds);
    const bool goes_on = !background->is_stopping;
    monitor_leave(&background->monitor);
    return goes_on;
}

static void *run(void *context)
{
    struct background *background = context;
    bool is_failing[ARRAY_LEN(chores)] = {0};
    while (rest(background, background->indexer.has_more ? 0 : interval)) {
        background->indexer.has_more = false;
        for (size_t i = 0; i < ARRAY_LEN(chores); i++)
            run_chore(background, &chores[i], &is_failing[i]);
    }
    session_close(&background->session);
    return NULL;
}

struct background *background_start(struct scope *scope, struct store *store,
                                    struct session session)
{
    struct background *background = SCOPE_NEW(scope, struct background);
    *background = (struct background){session, indexer_new(store), .monitor = MONITOR_INIT};
    background->thread = thread_start(run, background);
    return background;
}

void background_stop(struct background *background)
{
    monitor_set(&background->monitor, &background->is_stopping);
    pthread_join(background->thread, NULL);
}
