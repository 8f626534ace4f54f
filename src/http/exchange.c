/* The life of a request: read it, run a step, wait, run the next step, reply, log.
 *
 * An HTTP thread serves many connections, so it must never wait. A step that needs the database
 * names a `start` function instead. We suspend the connection first and call `start` second,
 * because the job may finish on another thread at once, and libmicrohttpd can resume only a
 * connection that is already suspended. From `start` until the wake-up, the request belongs to that
 * other thread, and this one must not touch it. */
#include "http/exchange.h"

#include "base/log.h"
#include "base/writer.h"
#include "http/route.h"

#include <math.h>
#include <stdio.h>

enum {
    BUSY_REQUESTS = 8 /* with more requests than this in flight, log lines are buffered */
};

static struct peer *peer_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void exchange_notice_connection(void *context, struct MHD_Connection *connection, void **slot,
                                enum MHD_ConnectionNotificationCode event)
{
    const struct server *server = context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        peer_leave(*slot);
        return;
    }
    *slot = peer_arrive(
        server->watchdog,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    peer_expect(*slot, AWAIT_REQUEST, clock_now() + (peer_is_surplus(*slot) ? 1 : IDLE_SECONDS));
}

/* Called once a request's first line has arrived. Starts the deadline for the rest of its head. */
void *exchange_notice_request(void *context, const char *uri, struct MHD_Connection *connection)
{
    (void)context;
    (void)uri;
    peer_expect(peer_of(connection), AWAIT_INPUT, clock_now() + STALL_SECONDS);
    return NULL;
}

static struct exchange *begin(struct server *server, struct MHD_Connection *connection,
                              const char *method, const char *path)
{
    server->in_flight++;
    struct exchange *exchange = memory_alloc(sizeof *exchange);
    struct request *req = &exchange->request;
    *exchange = (struct exchange){
        .request = {.method = method,
                    .path = path,
                    .body.scope = &req->scope,
                    .reply.scope = &req->scope,
                    .status = 200,
                    .media_type = "application/json"},
        .server = server,
        .connection = connection,
        .peer = peer_of(connection),
        .began = clock_now(),
    };
    snprintf(req->id, sizeof req->id, "%.8s-%zx", server->instance.text, ++server->requests);
    return exchange;
}

static void fail(struct exchange *exchange, const struct error *err)
{
    request_fail(&exchange->request, err);
    exchange->phase = PHASE_REPLYING;
    /* The message of a 4xx error may quote the request, secrets included, so only 5xx messages are
     * logged. */
    if (exchange->request.status >= 500)
        exchange->failure = scope_text(&exchange->request.scope, bytes_of(err->message));
}

static void run_step(struct exchange *exchange)
{
    struct error err;
    exchange->start = NULL;
    arena_use_for_json(&exchange->request.scratch.arena);
    if (!exchange->server->settings.step(&exchange->request, &err) ||
        (!exchange->start && !intake_hold_reply(exchange, &err)))
        fail(exchange, &err);
    else if (!exchange->start)
        exchange->phase = PHASE_REPLYING;
    arena_use_for_json(NULL);
    scope_close(&exchange->request.scratch);
}

void request_suspend(struct request *req, void (*start)(struct request *req))
{
    struct exchange *exchange = (struct exchange *)req;
    exchange->start = start;
    meter_count_suspension(&exchange->server->meter, req->route);
}

void request_make_heavy(struct request *req)
{
    ((struct exchange *)req)->is_heavy = true;
}

const struct meter *request_meter(const struct request *req)
{
    return &((const struct exchange *)req)->server->meter;
}

static void queue_heavy(struct request *req)
{
    struct server *server = ((struct exchange *)req)->server;
    monitor_enter(&server->heavy);
    STAILQ_INSERT_TAIL(&server->heavy_queue, (struct exchange *)req, link);
    monitor_signal(&server->heavy);
    monitor_leave(&server->heavy);
}

void request_wake(struct request *req)
{
    struct exchange *exchange = (struct exchange *)req;
    if (exchange->is_heavy)
        queue_heavy(req);
    else
        MHD_resume_connection(exchange->connection);
}

void *exchange_run_heavy(void *context)
{
    struct server *server = context;
    for (;;) {
        monitor_enter(&server->heavy);
        while (STAILQ_EMPTY(&server->heavy_queue) && !server->heavy_is_stopping)
            monitor_wait(&server->heavy);
        struct exchange *exchange = STAILQ_FIRST(&server->heavy_queue);
        if (exchange)
            STAILQ_REMOVE_HEAD(&server->heavy_queue, link);
        monitor_leave(&server->heavy);
        if (!exchange)
            return NULL;

        run_step(exchange);
        if (exchange->phase == PHASE_REPLYING)
            MHD_resume_connection(exchange->connection);
        else
            exchange->start(&exchange->request);
    }
}

static void count_as_resumed(struct exchange *exchange)
{
    if (exchange->is_suspended)
        exchange->server->suspended--;
    exchange->is_suspended = false;
}

/* Increments `suspended` before it reads `is_closed`, while a stopping server sets `is_closed`
 * before it reads `suspended`. So one of the two always sees the other, and libmicrohttpd is never
 * stopped with a connection suspended, which would abort the process. */
static bool suspend(struct exchange *exchange, void (*start)(struct request *req))
{
    exchange->is_suspended = true;
    exchange->server->suspended++;
    if (exchange->server->is_closed) {
        count_as_resumed(exchange);
        fail(exchange, &(struct error){ERROR_UNAVAILABLE, .message = "the server is stopping"});
        return false;
    }
    MHD_suspend_connection(exchange->connection);
    start(&exchange->request);
    return true;
}

static enum MHD_Result send_reply(struct exchange *exchange)
{
    struct request *req = &exchange->request;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        req->reply.size, (void *)buffer_bytes(&req->reply).data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;

    MHD_add_response_header(response, "Content-Type", req->media_type);
    MHD_add_response_header(response, "X-Request-Id", req->id);
    for (const struct argument *header = req->headers; header->name; header++)
        MHD_add_response_header(response, header->name, header->value);
    if (exchange->server->is_draining)
        MHD_add_response_header(response, "Connection", "close");

    peer_expect(exchange->peer, AWAIT_READ,
                clock_now() + STALL_SECONDS + (double)req->reply.size / MIN_BYTES_A_SECOND);
    const enum MHD_Result result = MHD_queue_response(exchange->connection, req->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result take_head(struct exchange *exchange)
{
    struct error err;
    if (intake_head(exchange, &err))
        return MHD_YES;
    fail(exchange, &err);
    exchange->has_unread_body = !intake_is_worth_finishing(exchange);
    return exchange->has_unread_body ? send_reply(exchange) : MHD_YES;
}

/* libmicrohttpd cannot reply in the middle of an upload, so the watchdog writes a refusal to the
 * socket itself. Under TLS it cannot; then the rest of the body is discarded, and the reply
 * follows. */
static enum MHD_Result take_piece(struct exchange *exchange, struct bytes piece)
{
    struct error err;
    exchange->received += piece.size;
    if (!peer_expect(exchange->peer, AWAIT_INPUT, intake_deadline(exchange)))
        return MHD_NO;
    if (exchange->phase == PHASE_READING && !intake_body(exchange, piece, &err)) {
        fail(exchange, &err);
        exchange->has_unread_body = peer_refuse(exchange->peer, exchange->request.id, &err);
    }
    const bool is_endless = exchange->received > 4 * exchange->server->settings.max_body;
    return exchange->has_unread_body || is_endless ? MHD_NO : MHD_YES;
}

enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **slot)
{
    (void)version;
    struct exchange *exchange = *slot;
    if (!exchange) {
        *slot = begin(context, connection, method, path);
        return take_head(*slot);
    }
    if (*size) {
        const struct bytes piece = {data, *size};
        *size = 0;
        return take_piece(exchange, piece);
    }

    count_as_resumed(exchange);
    if (!peer_expect(exchange->peer, AWAIT_NOTHING, 0))
        return MHD_NO;
    if (exchange->phase == PHASE_READING)
        exchange->phase = PHASE_STEPPING;
    if (exchange->phase == PHASE_STEPPING && exchange->is_heavy)
        exchange->start = queue_heavy;
    else if (exchange->phase == PHASE_STEPPING)
        run_step(exchange);

    if (exchange->phase == PHASE_STEPPING && suspend(exchange, exchange->start))
        return MHD_YES;
    return send_reply(exchange);
}

static enum log_level level_of(const struct exchange *exchange)
{
    const struct request *req = &exchange->request;
    if (exchange->failure)
        return LOG_ERROR;
    return req->route && req->route->is_routine && req->status == MHD_HTTP_OK ? LOG_DEBUG
                                                                              : LOG_INFO;
}

/* Logs the route's pattern. The path and the query are the client's text, and may hold secrets. */
static void log_request(struct exchange *exchange, bool is_complete)
{
    struct request *req = &exchange->request;
    struct buffer line = {.scope = &req->scope};
    if (!log_begin(&line, level_of(exchange), is_complete ? "request" : "request.abandoned"))
        return;
    write_text(&line, "request_id", req->id);
    write_text(&line, "method", req->route ? req->route->method : NULL);
    write_text(&line, "route", req->route ? req->route->path : NULL);
    if (exchange->phase == PHASE_REPLYING)
        write_number(&line, "status", req->status);
    write_number(&line, "ms", round((clock_now() - exchange->began) * 1e6) / 1e3);
    write_text(&line, "author", req->author);
    if (exchange->failure)
        write_text(&line, "message", exchange->failure);
    /* Under load, lines are buffered to save system calls. The watchdog flushes any left over. */
    (exchange->server->in_flight > BUSY_REQUESTS && !exchange->failure ? log_end_later
                                                                       : log_end)(&line);
}

void exchange_end(void *context, struct MHD_Connection *connection, void **slot,
                  enum MHD_RequestTerminationCode reason)
{
    struct server *server = context;
    struct exchange *exchange = *slot;
    peer_expect(peer_of(connection), AWAIT_REQUEST, clock_now() + IDLE_SECONDS);
    if (!exchange)
        return;
    *slot = NULL;

    if (exchange->has_unread_body)
        peer_linger(exchange->peer);
    meter_observe(&server->meter, exchange->request.route,
                  exchange->phase == PHASE_REPLYING ? exchange->request.status : 0,
                  clock_now() - exchange->began);
    log_request(exchange, reason == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    count_as_resumed(exchange);
    scope_close(&exchange->request.scratch);
    scope_close(&exchange->request.scope);
    server->reserved -= exchange->reserved;
    server->in_flight--;
    free(exchange);
}
