#include "api/api.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/writer.h"
#include "cli/input/home.h"
#include "config/tree.h"
#include "http/server.h"
#include "localdb/cluster.h"

#include <malloc.h>
#include <signal.h>

enum {
    DRAIN_SECONDS = 25, /* within the 30 that Kubernetes allows by default */
    STARTUP_SECONDS = 60,
    DEFAULT_RATE_LIMIT = 5000,
};

static bool find_database(const struct invocation *call, struct scope *scope, const char **database,
                          struct error *err)
{
    *database = option_text(call, "database");
    if (*database)
        return true;

    const char *directory;
    struct cluster *cluster;
    if (!home_directory(call, &directory, err) || !cluster_start(scope, directory, &cluster, err))
        return false;
    *database = cluster_database(cluster);
    return true;
}

/* Retries for a while, because after a power cut or a failover the database may come up later than
 * we do. */
static bool open_store(struct scope *scope, const char *database, const sigset_t *signals,
                       struct store **store, struct error *err)
{
    const double deadline = clock_now() + STARTUP_SECONDS;
    while (!store_open(scope, database, store, err)) {
        if (err->code != ERROR_UNAVAILABLE || clock_now() > deadline)
            return false;
        log_event(LOG_ERROR, "database.awaited", "%s", err->message);
        if (sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = 1}) > 0)
            return false;
    }
    return true;
}

static bool read_settings(const struct invocation *call, struct server_settings *settings,
                          struct error *err)
{
    const char *listen = option_text(call, "listen");
    const char *certificate = option_text(call, "tls-cert");
    const char *key = option_text(call, "tls-key");
    settings->listen = listen ? listen : "127.0.0.1:8470";
    settings->is_behind_proxy = option_flag(call, "behind-proxy");
    const char *level = option_text(call, "log-level");
    if (level && !log_set_level(level, err))
        return false;
    if (!certificate != !key)
        return error_set(err, ERROR_INPUT, "--tls-cert and --tls-key go together");
    return !key || (file_read(call->scope, certificate, MIB, &settings->certificate, err) &&
                    file_read(call->scope, key, MIB, &settings->key, err));
}

static void log_listening(const struct server *server)
{
    SCOPE(scope);
    struct buffer line = {.scope = &scope};
    if (!log_begin(&line, LOG_INFO, "listening"))
        return;
    write_text(&line, "url", server_url(server));
    write_text(&line, "version", PACKAGE_VERSION);
    log_end(&line);
}

static bool serve_until_signalled(struct server *server, struct service *service,
                                  const sigset_t *signals, struct error *err)
{
    if (!server_start(server, err))
        return false;
    log_listening(server);

    /* While waiting for a signal, return freed memory to the system. glibc would otherwise keep
     * what a large tree or the indexer once used. */
    while (sigtimedwait(signals, NULL, &(struct timespec){.tv_sec = 1}) < 0)
        malloc_trim(0);
    log_event(LOG_INFO, "stopping", "finishing the requests in flight");
    service->is_stopping = true;
    store_hurry(service->store);
    server_drain(server, DRAIN_SECONDS);
    return true;
}

static bool serve(struct invocation *call, struct error *err)
{
    /* Block the signals before any thread starts, so that every thread inherits the mask and only
     * sigtimedwait receives them. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    /* By default glibc keeps freed request bodies in each thread's heap, where the memory budget
     * does not see them. */
    mallopt(M_MMAP_THRESHOLD, (int)MIB);
    mallopt(M_TRIM_THRESHOLD, (int)(8 * MIB));

    struct service service = {.origins = option_text(call, "cors-origins"),
                              .rate_limit = DEFAULT_RATE_LIMIT,
                              .stores_patches = option_flag(call, "store-patches")};
    struct server_settings settings = {
        .max_body = TREE_MAX_TEXT, .app = &service, .admit = api_admit, .step = api_step};
    if (!read_settings(call, &settings, err) ||
        !option_number(call, "rate-limit", &service.rate_limit, err))
        return false;
    if (service.rate_limit != 0 && service.rate_limit < 1)
        return error_set(err, ERROR_INPUT, "--rate-limit must be at least 1, or 0 for no limit");

    /* Bind the address first, since that fails soonest. Scopes close in reverse order, so the
     * server stops before the storage that it uses. */
    SCOPE(storage);
    SCOPE(serving);
    struct server *server;
    const char *token;
    const char *database;
    if (!server_open(&serving, &settings, &server, err) || !home_ensure_token(call, &token, err) ||
        !find_database(call, &storage, &database, err) ||
        !open_store(&storage, database, &signals, &service.store, err))
        return false;

    service.admin_token = id_of(bytes_of(token));
    const bool ok = serve_until_signalled(server, &service, &signals, err);
    store_stop(service.store);
    return ok;
}

static const struct command_option options[] = {
    {"listen", "HOST:PORT", "where to listen (127.0.0.1:8470)", .variable = "EXPID_LISTEN"},
    {"database", "URL", "a PostgreSQL database to use", .variable = "EXPID_DATABASE"},
    {"tls-cert", "FILE", "serve HTTPS with this certificate chain", .variable = "EXPID_TLS_CERT"},
    {"tls-key", "FILE", "and this key", .variable = "EXPID_TLS_KEY"},
    {"behind-proxy", NULL, "allow plain HTTP beyond loopback", .variable = "EXPID_BEHIND_PROXY"},
    {"cors-origins", "A,B", "origins whose pages may call the API",
     .variable = "EXPID_CORS_ORIGINS"},
    {"rate-limit", "N", "calls a second for each token (5000); 0 for no limit",
     .variable = "EXPID_RATE_LIMIT"},
    {"log-level", "LEVEL", "debug, info, warning or error (info)", .variable = "EXPID_LOG_LEVEL"},
    {"store-patches", NULL, "store each attempt's uncommitted changes, which may hold secrets",
     .variable = "EXPID_STORE_PATCHES"},
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .summary = "Run the service",
    .details = "Without --database, it runs a private PostgreSQL in its data directory.\n"
               "EXPID_ADMIN_TOKEN sets the first token. Without it one is made and saved there,\n"
               "and 'expid token' prints it. The log goes to standard error, as JSON lines.",
    .example = "expid serve --database postgresql://expid@db.example/expid",
    .options = {options, home_options},
    .run = serve,
};
