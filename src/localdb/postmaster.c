#include "localdb/postmaster.h"

#include "base/log.h"
#include "base/thread.h"
#include "localdb/datadir.h"

#include <libpq-fe.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define PID_FILE "postmaster.pid"

enum {
    LONGEST_PAUSE_SECONDS = 5
};

struct postmaster {
    const struct cluster *cluster;
    pthread_t supervisor;
    atomic_bool has_answered; /* until then, an exit means that start-up failed */
    atomic_bool has_ended;    /* the supervisor has stopped, and `failure` may be read */
    struct error failure;

    struct monitor monitor; /* guards the rest */
    pid_t pid;              /* of the running server, or 0 */
    bool is_stopping;
};

/* PostgreSQL refuses to start if the PID in its PID file exists, even when that is a zombie or
 * an unrelated process. Holding the lock proves that the server which we last started is gone,
 * so its files are safe to remove. A server with another PID may still be running, so we leave
 * its files. */
static void remove_stale_files(const struct cluster *cluster)
{
    const long pid = datadir_number_at(cluster->directory, PID_FILE);
    if (pid == 0 || pid == datadir_number(cluster->setting.lock)) {
        unlinkat(cluster->directory, PID_FILE, 0);
        unlinkat(cluster->directory, POSTMASTER_SOCKET ".lock", 0);
    }
}

/* Notes the PID for remove_stale_files. If this fails, PostgreSQL's own check of its PID file
 * applies. */
static bool record_pid(const struct cluster *cluster, pid_t pid)
{
    char text[32];
    const int size = snprintf(text, sizeof text, "%-10d\n", pid);
    return pwrite(cluster->setting.lock, text, (size_t)size, 0) == size;
}

/* Runs PostgreSQL until it exits, and puts the reason in `failure`. Called with the monitor held,
 * which it releases while the server runs. */
static void run_server(struct postmaster *postmaster)
{
    const struct cluster *cluster = postmaster->cluster;
    const char *const postgres[] = {
        cluster->program, "-D", cluster->path, "-p", POSTMASTER_PORT, "--listen_addresses=",
        "--unix_socket_directories=.", /* short, however long the cluster's path is */
        "--unix_socket_permissions=0700", "--fsync=on", "--synchronous_commit=on",
        "--shared_buffers=256MB",
        /* Keys are hashes, so writes scatter, and each WAL checkpoint causes many full-page
         * writes. */
        "--max_wal_size=2GB", "--checkpoint_timeout=15min", "--random_page_cost=1.1", "--jit=off",
        NULL};
    struct child child;
    remove_stale_files(cluster);
    if (!child_start(&cluster->setting, cluster->path, postgres, &child, &postmaster->failure))
        return;
    postmaster->pid = child.pid;
    record_pid(cluster, child.pid);

    monitor_leave(&postmaster->monitor);
    child_follow(&child);
    monitor_enter(&postmaster->monitor);

    postmaster->pid = 0;
    child_reap(&child);
    error_set(&postmaster->failure, ERROR_SYSTEM, "%s", child.cause);
}

static void *supervise(void *context)
{
    /* A signal's handler would cut short the reading of PostgreSQL's output. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);

    struct postmaster *postmaster = context;
    monitor_enter(&postmaster->monitor);
    for (double pause = 0; !postmaster->is_stopping;) {
        const double began = clock_now();
        run_server(postmaster);
        if (postmaster->is_stopping || !postmaster->has_answered)
            break;
        log_event(LOG_ERROR, "database.restart", "PostgreSQL stopped: %s",
                  postmaster->failure.message);

        /* The pause grows while it keeps failing at once. */
        pause = clock_now() - began > 1 ? 0 : pause + (pause < LONGEST_PAUSE_SECONDS ? 0.25 : 0);
        monitor_wait_until(&postmaster->monitor, clock_now() + pause);
    }
    monitor_leave(&postmaster->monitor);
    postmaster->has_ended = true;
    return NULL;
}

static void signal_server(struct postmaster *postmaster, int number)
{
    monitor_enter(&postmaster->monitor);
    if (postmaster->pid)
        kill(postmaster->pid, number);
    monitor_leave(&postmaster->monitor);
}

/* SIGINT asks PostgreSQL for a fast shutdown. If that takes too long, SIGQUIT ends it at once, and
 * it recovers at the next start. */
static void stop(void *context)
{
    struct postmaster *postmaster = context;
    monitor_set(&postmaster->monitor, &postmaster->is_stopping);
    signal_server(postmaster, SIGINT);

    const struct timespec deadline = {.tv_sec = time(NULL) + POSTMASTER_SHUTDOWN_SECONDS};
    if (pthread_timedjoin_np(postmaster->supervisor, NULL, &deadline) != 0) {
        signal_server(postmaster, SIGQUIT);
        pthread_join(postmaster->supervisor, NULL);
    }
}

/* Whether the server that answers is our child, and not one that someone started by hand. */
static bool owns_pid_file(struct postmaster *postmaster)
{
    monitor_enter(&postmaster->monitor);
    const pid_t pid = postmaster->pid;
    monitor_leave(&postmaster->monitor);
    return pid && pid == datadir_number_at(postmaster->cluster->directory, PID_FILE);
}

static bool stop_is_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP);
}

/* There is no deadline, since recovery after a crash takes as long as it takes. */
bool postmaster_start(struct scope *scope, const struct cluster *cluster, struct error *err)
{
    struct postmaster *postmaster = SCOPE_NEW(scope, struct postmaster);
    *postmaster = (struct postmaster){.cluster = cluster, .monitor = MONITOR_INIT};
    postmaster->supervisor = thread_start(supervise, postmaster);
    scope_adopt(scope, postmaster, stop);

    for (PGPing state;
         (state = PQping(cluster->database)) != PQPING_OK || !owns_pid_file(postmaster);) {
        if (state == PQPING_NO_ATTEMPT)
            return error_set(err, ERROR_INPUT, "libpq refuses a PG* variable in the environment");
        if (postmaster->has_ended)
            return error_set(err, ERROR_SYSTEM, "%s", postmaster->failure.message);
        if (stop_is_pending())
            return error_set(err, ERROR_UNAVAILABLE, "interrupted");
        clock_sleep(0.01);
    }
    postmaster->has_answered = true;
    return true;
}
