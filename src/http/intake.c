/* Reads a request's head and body within the server's limits.
 *
 * All requests share one memory budget. Each reserves its share before its body is stored, and gets
 * 503 if the budget is spent. Without this, many large uploads at once could exhaust memory, and a
 * failed allocation ends the process. */
#include "http/exchange.h"

#include "http/route.h"

#include <math.h>
#include <strings.h>

#define LARGE_BODY (64 * KIB)
#define LARGE_BUDGET (512 * MIB)
/* extra for small bodies, so that large ones cannot shut them out */
#define SMALL_BUDGET (128 * MIB)

/* A body is charged several times over, because it is copied on its way to the database: as
 * normalized text, as canonical bytes, as a parameter, in a batch, and in libpq. */
enum {
    COPIES_OF_A_BODY = 8
};

struct head {
    struct request *req;
    int lengths;
    int encodings;
    bool is_refused;
    struct error *err;
};

const char *request_header(const struct request *req, const char *name)
{
    const struct exchange *exchange = (const struct exchange *)req;
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

bool request_is_abandoned(const struct request *req)
{
    return peer_has_hung_up(((const struct exchange *)req)->peer);
}

static bool reserve(struct exchange *exchange, size_t size, size_t budget, struct error *err)
{
    if (atomic_fetch_add(&exchange->server->reserved, size) + size > budget) {
        exchange->server->reserved -= size;
        return error_set(err, ERROR_UNAVAILABLE,
                         "the server's memory budget for bodies is in use; try again");
    }
    exchange->reserved += size;
    return true;
}

bool request_reserve_kept(struct request *req, size_t size, struct error *err)
{
    struct exchange *exchange = (struct exchange *)req;
    const bool is_large = exchange->reserved + size > LARGE_BODY * COPIES_OF_A_BODY;
    exchange->is_heavy |= is_large;
    return reserve(exchange, size, LARGE_BUDGET + (is_large ? 0 : SMALL_BUDGET), err);
}

bool request_reserve(struct request *req, size_t size, struct error *err)
{
    return request_reserve_kept(req, size * COPIES_OF_A_BODY, err);
}

static enum MHD_Result read_field(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    struct head *head = context;
    if (kind == MHD_HEADER_KIND) {
        head->lengths += strcasecmp(name, "Content-Length") == 0;
        if (strcasecmp(name, "Transfer-Encoding") == 0)
            head->encodings += strcasecmp(value, "chunked") == 0 ? 1 : 2;
    } else if (*name || value) {
        head->is_refused = !request_add_argument(head->req, bytes_of(name),
                                                 bytes_of(value ? value : ""), head->err);
    }
    return head->is_refused ? MHD_NO : MHD_YES;
}

static size_t declared_size(const struct request *req)
{
    const char *length = request_header(req, "Content-Length");
    return length ? strtoull(length, NULL, 10) : 0;
}

/* Makes sure that the budget covers a body of `size` bytes. */
static bool allow_body(struct exchange *exchange, size_t size, struct error *err)
{
    const bool is_public = exchange->request.route->role == ROLE_ANYONE;
    const size_t own = is_public ? LARGE_BODY : exchange->request.route->max_body;
    const size_t limit = own ? own : exchange->server->settings.max_body;
    const size_t allowed = exchange->reserved / COPIES_OF_A_BODY;
    if (size > limit)
        return error_set(err, ERROR_TOO_LARGE, "the body is larger than the limit of %zu %s",
                         limit / (is_public ? KIB : MIB), is_public ? "KiB" : "MiB");
    return size <= allowed || request_reserve(&exchange->request, size - allowed, err);
}

bool intake_head(struct exchange *exchange, struct error *err)
{
    struct request *req = &exchange->request;
    const struct server_settings *settings = &exchange->server->settings;

    if (peer_is_surplus(exchange->peer)) {
        exchange->has_unread_body = true;
        return error_set(err, ERROR_UNAVAILABLE,
                         "the server has its limit of %u busy connections; try again",
                         exchange->server->max_connections);
    }

    struct head head = {req, .err = err};
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND | MHD_GET_ARGUMENT_KIND,
                              read_field, &head);
    if (head.is_refused)
        return false;
    /* Ambiguous framing allows request smuggling: a proxy in front of us might disagree about where
     * this request ends. */
    if (head.lengths + head.encodings > 1) {
        exchange->has_unread_body = true;
        return error_set(err, ERROR_INPUT,
                         "send one Content-Length, or else Transfer-Encoding: chunked");
    }

    const size_t size = declared_size(req);
    if (!settings->admit(settings->app, req, err) || !allow_body(exchange, size, err))
        return false;
    exchange->is_heavy |= req->route->is_heavy;
    if (size)
        buffer_reserve(&req->body, size);
    return true;
}

bool intake_body(struct exchange *exchange, struct bytes piece, struct error *err)
{
    if (!allow_body(exchange, exchange->received, err))
        return false;
    buffer_add_bytes(&exchange->request.body, piece);
    return true;
}

bool request_is_small(const struct request *req)
{
    return declared_size(req) <= LARGE_BODY && !request_header(req, "Transfer-Encoding");
}

bool intake_is_worth_finishing(const struct exchange *exchange)
{
    return !exchange->has_unread_body && request_is_small(&exchange->request);
}

bool intake_hold_reply(struct exchange *exchange, struct error *err)
{
    /* The reply is charged twice, because the rows that it was made from are still in memory. */
    const size_t size = exchange->request.reply.size;
    return size <= LARGE_BODY || reserve(exchange, 2 * size, LARGE_BUDGET + SMALL_BUDGET / 2, err);
}

double intake_deadline(const struct exchange *exchange)
{
    const double earned = exchange->began + (double)exchange->received / MIN_BYTES_A_SECOND;
    return fmin(earned, clock_now()) + STALL_SECONDS;
}
