/* Private to src/http/: the server's state, and its state for each request (an exchange). */
#pragma once

#include "base/digest.h"
#include "base/thread.h"
#include "http/meter.h"
#include "http/server.h"
#include "http/watchdog.h"

#include <microhttpd.h>
#include <stdatomic.h>
#include <sys/queue.h>

enum {
    IDLE_SECONDS = 75, /* longer than a proxy's usual 60, so that the proxy closes first */
    STALL_SECONDS = 10,
    MIN_BYTES_A_SECOND = 64 * 1024,
};

enum phase {
    PHASE_READING,
    PHASE_STEPPING,
    PHASE_REPLYING,
};

struct exchange {
    struct request request;
    struct server *server;
    struct MHD_Connection *connection;
    struct peer *peer;
    enum phase phase;
    double began;
    size_t received;
    size_t reserved;
    /* its steps run on the heavy thread, so that they do not stall other connections */
    bool is_heavy;
    bool is_suspended;
    bool has_unread_body;
    const char *failure; /* the message of a 5xx reply, for the log */
    void (*start)(struct request *req);
    STAILQ_ENTRY(exchange) link;
};

struct server {
    struct server_settings settings;
    struct MHD_Daemon *daemon;
    int socket;
    pthread_t acceptor;
    const char *url;
    struct watchdog *watchdog;
    unsigned max_connections;

    struct id_hex instance; /* random; the prefix of each request's ID */
    atomic_size_t requests;
    atomic_size_t in_flight;
    atomic_size_t suspended;
    atomic_size_t reserved;
    atomic_bool is_draining;
    atomic_bool is_closed; /* no request may be suspended any more */

    struct meter meter;
    struct monitor heavy;
    pthread_t heavy_thread;
    STAILQ_HEAD(, exchange) heavy_queue;
    bool heavy_is_stopping;
};

/* libmicrohttpd's callbacks, and the main function of the heavy thread, which runs the steps of
 * large or slow requests one at a time. The first argument of each is the server. */
enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **slot);
void exchange_end(void *context, struct MHD_Connection *connection, void **slot,
                  enum MHD_RequestTerminationCode reason);
void *exchange_notice_request(void *context, const char *uri, struct MHD_Connection *connection);
void exchange_notice_connection(void *context, struct MHD_Connection *connection, void **slot,
                                enum MHD_ConnectionNotificationCode event);
void *exchange_run_heavy(void *context);

/* Reads the head and each piece of the body, within the limits. */
bool intake_head(struct exchange *exchange, struct error *err);
bool intake_body(struct exchange *exchange, struct bytes piece, struct error *err);

/* Whether to read the rest of a refused request's body before replying. That keeps the connection
 * usable, and is worth it only if the body is small. */
bool intake_is_worth_finishing(const struct exchange *exchange);

/* Counts a large reply against the memory budget, since a client may be slow to take it. */
bool intake_hold_reply(struct exchange *exchange, struct error *err);

/* The time, on clock_now's clock, by which more of the body must arrive. */
double intake_deadline(const struct exchange *exchange);
