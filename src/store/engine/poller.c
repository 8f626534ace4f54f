/*
 * A server answers from its own copy of the tokens and profiles. So it must stop answering when it
 * can no longer refresh that copy, or a revoked token would go on working. Each poll that succeeds
 * is trusted for two seconds, after which every request gets 503 until another succeeds.
 *
 * A poll also renews the server's row among the running servers, so a server that is serving is
 * always on that list.
 */
#include "store/engine/poller.h"

#include "base/log.h"
#include "base/thread.h"
#include "store/engine/migrate.h"
#include "store/engine/servers.h"

#include <math.h>

static const double interval = 0.2;
static const double max_age = 2; /* seconds for which a poll is trusted */
static const double heartbeat_interval = 5;

struct poller {
    struct session session;
    pthread_t thread;
    double next_heartbeat;
    _Atomic double polled; /* when the last successful poll began */

    struct monitor monitor; /* guards the rest */
    struct settings *settings;
    struct error unfit; /* why the database, though it answers, cannot be served; or no message */
    struct job_list watches;
    bool is_wanted_now;
    bool is_hurried;
    bool is_stopping;
};

static bool send_heartbeat(struct poller *poller, struct error *err)
{
    const double began = clock_now();
    if (began < poller->next_heartbeat)
        return true;
    if (!servers_mark_running(&poller->session, err))
        return false;
    poller->next_heartbeat = began + heartbeat_interval;
    return true;
}

static bool refresh_settings(struct poller *poller, struct error *err)
{
    struct settings *old = poller->settings;
    struct settings *fresh;
    const double began = clock_now();
    if (!session_check_primary(&poller->session, err) || !send_heartbeat(poller, err) ||
        !settings_read(&poller->session, old, &fresh, err))
        return false;
    if (fresh) {
        monitor_enter(&poller->monitor);
        poller->settings = fresh;
        monitor_leave(&poller->monitor);
        settings_release(old);
    }
    poller->polled = began;
    return true;
}

/* Our code schema goes if this server was thought dead, or if a migration has retired its release.
 */
static bool poll_database(struct poller *poller, struct error *err)
{
    bool ok = refresh_settings(poller, err);
    const bool lacks_code = !ok && poller->session.obstacle == OBSTACLE_NO_CODE;
    if (lacks_code) {
        poller->next_heartbeat = 0;
        ok = migrate_reload_code(&poller->session, err) && refresh_settings(poller, err);
    }

    const bool is_unfit = lacks_code && !ok && err->code != ERROR_UNAVAILABLE;
    monitor_enter(&poller->monitor);
    const bool is_news = is_unfit && !poller->unfit.message[0];
    poller->unfit = is_unfit ? *err : (struct error){0};
    monitor_leave(&poller->monitor);
    if (is_unfit) {
        poller->polled = -INFINITY;
        err->code = ERROR_UNAVAILABLE;
    }
    if (is_news)
        log_event(LOG_ERROR, "database.incompatible", "%s", err->message);
    return ok;
}

/* Finishes the watches whose subject has changed or whose deadline is before `horizon`. */
static bool check_watches(struct poller *poller, struct job_list *watches, double horizon,
                          struct error *err)
{
    static const char sql[] = "SELECT state_version FROM code.state_versions($*)";
    SCOPE(scope);
    struct buffer subjects = {.scope = &scope};

    for (struct job *job = TAILQ_FIRST(watches), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->deadline > horizon) {
            buffer_add_bytes(&subjects, id_bytes(job->subject));
            continue;
        }
        TAILQ_REMOVE(watches, job, link);
        job_finish(job, NULL);
    }
    if (subjects.size == 0)
        return true;

    struct rows state_versions;
    if (!session_query(&poller->session, &scope, sql,
                       PARAMS({"subjects", param_bytes(buffer_bytes(&subjects))}), &state_versions,
                       err))
        return false;
    size_t index = 0;
    for (struct job *job = TAILQ_FIRST(watches), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (row_integer(rows_at(state_versions, index++), "state_version") != job->state_version) {
            TAILQ_REMOVE(watches, job, link);
            job_finish(job, NULL);
        }
    }
    return true;
}

static void fail_watches(struct job_list *watches, const struct error *err)
{
    for (struct job *job = TAILQ_FIRST(watches), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        job_finish(job, err);
    }
    TAILQ_INIT(watches);
}

static const struct error stopping = {ERROR_UNAVAILABLE, .message = "the server is stopping"};

static void *run(void *context)
{
    struct poller *poller = context;
    struct job_list watches = TAILQ_HEAD_INITIALIZER(watches);
    bool was_up = true;

    for (;;) {
        monitor_enter(&poller->monitor);
        if (!poller->is_wanted_now && !poller->is_stopping)
            monitor_wait_until(&poller->monitor, clock_now() + interval);
        TAILQ_CONCAT(&watches, &poller->watches, link);
        const double horizon = poller->is_hurried ? INFINITY : clock_now();
        poller->is_wanted_now = false;
        const bool is_last = poller->is_stopping;
        monitor_leave(&poller->monitor);
        if (is_last)
            break;

        struct error err;
        const bool is_up =
            poll_database(poller, &err) && check_watches(poller, &watches, horizon, &err);
        if (!is_up) {
            session_close(&poller->session);
            session_reconnect_all();
            fail_watches(&watches, &err);
        }
        if (was_up && !is_up)
            log_event(LOG_ERROR, "database.lost", "%s", err.message);
        if (is_up && !was_up)
            log_event(LOG_INFO, "database.back", "the database answers again");
        was_up = is_up;
    }
    fail_watches(&watches, &stopping);

    struct error ignored; /* A row that is left behind lapses by itself. */
    if (was_up)
        servers_mark_stopped(&poller->session, &ignored);
    return NULL;
}

static void release(void *context)
{
    struct poller *poller = context;
    session_close(&poller->session);
    settings_release(poller->settings);
}

bool poller_start(struct scope *scope, const struct database *database, struct poller **started,
                  struct error *err)
{
    struct poller *poller = *started = SCOPE_NEW(scope, struct poller);
    poller->session = (struct session){.database = database, .timeout = 2 * max_age};
    poller->monitor = MONITOR_INIT;
    TAILQ_INIT(&poller->watches);
    scope_adopt(scope, poller, release);

    if (!poll_database(poller, err))
        return false;
    poller->thread = thread_start(run, poller);
    return true;
}

void poller_watch(struct poller *poller, struct job *job)
{
    monitor_enter(&poller->monitor);
    const bool is_stopping = poller->is_stopping;
    if (!is_stopping)
        TAILQ_INSERT_TAIL(&poller->watches, job, link);
    if (!job->subject) {
        poller->is_wanted_now = true;
        monitor_signal(&poller->monitor);
    }
    monitor_leave(&poller->monitor);
    if (is_stopping)
        job_finish(job, &stopping);
}

bool poller_is_fresh(struct poller *poller, struct error *err)
{
    if (clock_now() - poller->polled <= max_age)
        return true;
    monitor_enter(&poller->monitor);
    const char *cause = poller->unfit.message;
    error_set(err, ERROR_UNAVAILABLE, "%s",
              *cause ? cause : "the database is not answering; try again");
    monitor_leave(&poller->monitor);
    return false;
}

const struct settings *poller_settings(struct poller *poller, struct scope *scope)
{
    monitor_enter(&poller->monitor);
    struct settings *settings = poller->settings;
    settings->users++;
    monitor_leave(&poller->monitor);
    return scope_adopt(scope, settings, settings_release);
}

void poller_hurry(struct poller *poller)
{
    monitor_set(&poller->monitor, &poller->is_hurried);
}

void poller_stop(struct poller *poller)
{
    monitor_set(&poller->monitor, &poller->is_stopping);
    pthread_join(poller->thread, NULL);
}
