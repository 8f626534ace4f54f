/* Starts and stops the HTTP server. What happens to each request is in exchange.c. */
#include "http/exchange.h"

#include "base/log.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_CONNECTIONS = 10000,
    MAX_THREADS = 8,
    SPARE_FILES = 512, /* for the database, lingering sockets and the like */
};

static bool resolve(const char *listen, struct addrinfo **address, struct error *err)
{
    SCOPE(scope);
    const char *colon = strrchr(listen, ':');
    char *end = NULL;
    if (!colon || colon == listen || strtoul(colon + 1, &end, 10) > UINT16_MAX || *end || !colon[1])
        return error_set(err, ERROR_INPUT, "'%s' is not HOST:PORT, as 127.0.0.1:8470 is", listen);

    struct bytes host = {listen, (size_t)(colon - listen)};
    if (colon[-1] == ']' && bytes_skip(&host, "["))
        host.size--;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const int failure = getaddrinfo(scope_text(&scope, host), colon + 1, &hints, address);
    return !failure ||
           error_set(err, ERROR_INPUT, "cannot listen on %s: %s", listen, gai_strerror(failure));
}

static const char *url_of(struct scope *scope, const char *scheme, int socket)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getsockname(socket, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return scope_format(scope, address.ss_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s",
                        scheme, host, port);
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static void release_address(void *address)
{
    freeaddrinfo(address);
}

static bool take_address(struct server *server, struct error *err)
{
    SCOPE(scope);
    const struct server_settings *settings = &server->settings;
    struct addrinfo *address;
    if (!resolve(settings->listen, &address, err))
        return false;
    scope_adopt(&scope, address, release_address);
    if (!is_loopback(address->ai_addr) && !settings->key.data && !settings->is_behind_proxy)
        return error_set(err, ERROR_INPUT,
                         "on %s, tokens would cross the network in the clear; give --tls-cert and "
                         "--tls-key, or --behind-proxy if a proxy provides TLS",
                         settings->listen);

    const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    server->socket = fd;
    const bool ok =
        fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    return ok || error_errno(err, ERROR_SYSTEM, "cannot listen on %s", settings->listen);
}

static void wait_for_none(const atomic_size_t *count, double seconds)
{
    for (const double deadline = clock_now() + seconds; *count && clock_now() < deadline;)
        clock_sleep(0.005);
}

static void stop(void *context)
{
    struct server *server = context;
    if (server->daemon) {
        server_drain(server, 1);
        /* libmicrohttpd aborts if it is stopped with a connection suspended. */
        server->is_closed = true;
        wait_for_none(&server->suspended, 600);
        monitor_set(&server->heavy, &server->heavy_is_stopping);
        pthread_join(server->heavy_thread, NULL);
        MHD_stop_daemon(server->daemon);
        log_flush();
    }
    if (server->socket >= 0)
        close(server->socket);
}

/* Raises the limit on open files as far as allowed, and returns how many connections fit in it. */
static unsigned raise_connection_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    const rlim_t spare = files.rlim_max / 2 < SPARE_FILES ? files.rlim_max / 2 : SPARE_FILES;
    const rlim_t fitting = (files.rlim_max - spare) / 5 * 4;
    return fitting < MAX_CONNECTIONS ? (unsigned)fitting : MAX_CONNECTIONS;
}

bool server_open(struct scope *scope, const struct server_settings *settings,
                 struct server **opened, struct error *err)
{
    struct server *server = *opened = SCOPE_NEW(scope, struct server);
    const struct id instance = id_random();
    server->settings = *settings;
    server->socket = -1;
    server->instance = id_hex(&instance);
    server->heavy = MONITOR_INIT;
    STAILQ_INIT(&server->heavy_queue);
    server->max_connections = raise_connection_limit();
    server->watchdog = watchdog_start(scope, server->max_connections, settings->key.data);
    scope_adopt(scope, server, stop);

    if (!take_address(server, err))
        return false;
    server->url = url_of(scope, settings->key.data ? "https" : "http", server->socket);
    return true;
}

/* We split the path into segments before decoding it, so that %2F is not taken for a separator.
 * This callback stops libmicrohttpd from decoding it first. */
static size_t leave_encoded(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

/* We accept connections ourselves, to spread them over the threads. In libmicrohttpd's own loop,
 * one thread accepts a whole burst and then serves all of it alone. */
static void *accept_connections(void *context)
{
    struct server *server = context;
    while (!server->is_draining) {
        struct sockaddr_storage address;
        socklen_t size = sizeof address;
        const int fd = accept4(server->socket, (struct sockaddr *)&address, &size,
                               SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0)
            MHD_add_connection(server->daemon, fd, (struct sockaddr *)&address, size);
        else
            clock_sleep(0.01); /* Most likely out of files, until some are closed. */
    }
    return NULL;
}

bool server_start(struct server *server, struct error *err)
{
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    const unsigned threads = cores < 2 ? 2 : cores > MAX_THREADS ? MAX_THREADS : (unsigned)cores;
    const bool has_tls = server->settings.key.data;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_THREAD_POOL_SIZE, threads, NULL},
        /* Past this limit libmicrohttpd drops clients unanswered. The watchdog's limit is lower, so
         * that they get a 503. */
        {MHD_OPTION_CONNECTION_LIMIT, server->max_connections + server->max_connections / 4, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)exchange_notice_connection, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)exchange_notice_request, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)exchange_end, server},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_encoded, NULL},
        /* Without a key, the list ends here. */
        {has_tls ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, (void *)server->settings.key.data},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)server->settings.certificate.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET |
                                          MHD_ALLOW_SUSPEND_RESUME | (has_tls ? MHD_USE_TLS : 0),
                                      0, NULL, NULL, exchange_advance, server, MHD_OPTION_ARRAY,
                                      options, MHD_OPTION_END);
    if (!server->daemon && has_tls)
        return error_set(
            err, ERROR_INPUT,
            "cannot start TLS: the certificate and the key must be a pair, in PEM, and "
            "the key not encrypted");
    if (!server->daemon)
        return error_errno(err, ERROR_SYSTEM, "cannot start the HTTP server");
    server->heavy_thread = thread_start(exchange_run_heavy, server);
    server->acceptor = thread_start(accept_connections, server);
    return true;
}

const char *server_url(const struct server *server)
{
    return server->url;
}

void server_drain(struct server *server, double seconds)
{
    if (!atomic_exchange(&server->is_draining, true)) {
        shutdown(server->socket, SHUT_RDWR);
        pthread_join(server->acceptor, NULL);
        clock_sleep(0.05); /* Lets requests that have arrived, but are still unread, be counted. */
    }
    wait_for_none(&server->in_flight, seconds);
}
