#include "http/watchdog.h"

#include "base/log.h"
#include "base/thread.h"
#include "http/request.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_LINGERING = 256,
    READS_PER_TURN = 64,
    LINGER_SECONDS = 5
};
static const double check_interval = 0.5;
static const double linger_interval = 0.002;

/* A peer's `expectation` packs its deadline, in milliseconds, and what is awaited into one atomic
 * word. The watchdog cuts a peer off by compare-and-swap on that word, so it never closes a
 * connection that has just made progress. */
enum {
    AWAITED_BITS = 2,
    CUT_OFF = -1
};

struct peer {
    struct watchdog *watchdog;
    int socket;
    bool is_surplus;
    _Atomic int64_t expectation;
    TAILQ_ENTRY(peer) link;
};

struct watchdog {
    size_t max_peers;
    bool has_tls;
    pthread_t thread;

    struct monitor monitor; /* guards the rest, and keeps each listed peer's socket open */
    bool is_stopping;
    TAILQ_HEAD(, peer) peers;
    size_t peer_count;
    struct {
        int socket;
        double deadline;
    } lingering[MAX_LINGERING];
    size_t lingering_count;
};

static enum awaited awaited_of(int64_t expectation)
{
    return expectation == CUT_OFF ? AWAIT_NOTHING
                                  : (enum awaited)(expectation % (1 << AWAITED_BITS));
}

bool peer_expect(struct peer *peer, enum awaited awaited, double deadline)
{
    int64_t expectation = peer->expectation;
    const int64_t next = (int64_t)(deadline * 1000) * (1 << AWAITED_BITS) + awaited;
    return expectation != CUT_OFF &&
           atomic_compare_exchange_strong(&peer->expectation, &expectation, next);
}

bool peer_refuse(struct peer *peer, const char *request_id, const struct error *err)
{
    if (peer->watchdog->has_tls)
        return false;
    struct request req = {.reply.scope = &req.scope};
    snprintf(req.id, sizeof req.id, "%s", request_id);
    request_fail(&req, err);
    const char *reply = scope_format(
        &req.scope,
        "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nX-Request-Id: %s\r\n"
        "%sConnection: close\r\n\r\n%s",
        req.status, MHD_get_reason_phrase_for(req.status), req.media_type, req.reply.size, req.id,
        err->code == ERROR_UNAVAILABLE ? "Retry-After: 1\r\n" : "", buffer_text(&req.reply));
    send(peer->socket, reply, strlen(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
    scope_close(&req.scope);
    return true;
}

/* Does nothing, and returns false, if the peer has moved on since `expectation` was read. */
static bool cut_off(struct peer *peer, int64_t expectation)
{
    static const struct error too_slow = {
        ERROR_TIMEOUT,
        .message = "the request stalled for 10 seconds, or came at under 64 KiB a second"};
    if (!atomic_compare_exchange_strong(&peer->expectation, &expectation, CUT_OFF))
        return false;
    if (awaited_of(expectation) == AWAIT_INPUT)
        peer_refuse(peer, "none", &too_slow);
    shutdown(peer->socket, SHUT_RDWR);
    return true;
}

static void check_deadlines(struct watchdog *watchdog)
{
    const int64_t now = (int64_t)(clock_now() * 1000);
    size_t count = 0;
    for (struct peer *peer = TAILQ_FIRST(&watchdog->peers); peer; peer = TAILQ_NEXT(peer, link)) {
        const int64_t expectation = peer->expectation;
        if (awaited_of(expectation) != AWAIT_NOTHING && expectation >> AWAITED_BITS < now &&
            cut_off(peer, expectation))
            count += awaited_of(expectation) != AWAIT_REQUEST;
    }
    if (count)
        log_event(LOG_WARNING, "connections.cut", "%zu too slow", count);
}

/* Reads and drops what has arrived. Returns whether the socket is still open. */
static bool discard_input(int socket)
{
    char input[64 * KIB];
    ssize_t size = 1;
    for (int i = 0; i < READS_PER_TURN && size > 0; i++)
        size = recv(socket, input, sizeof input, MSG_DONTWAIT);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

static void drain_lingering(struct watchdog *watchdog)
{
    for (size_t i = watchdog->lingering_count; i--;) {
        const int socket = watchdog->lingering[i].socket;
        monitor_leave(&watchdog->monitor);
        const bool is_open = discard_input(socket);
        monitor_enter(&watchdog->monitor);
        if (is_open && !watchdog->is_stopping && clock_now() < watchdog->lingering[i].deadline)
            continue;
        close(socket);
        watchdog->lingering[i] = watchdog->lingering[--watchdog->lingering_count];
    }
}

static void *run(void *context)
{
    struct watchdog *watchdog = context;
    double next_check = 0;
    monitor_enter(&watchdog->monitor);
    while (!watchdog->is_stopping || watchdog->lingering_count) {
        monitor_wait_until(&watchdog->monitor,
                           watchdog->lingering_count ? clock_now() + linger_interval : next_check);
        drain_lingering(watchdog);
        if (clock_now() >= next_check) {
            check_deadlines(watchdog);
            log_flush();
            next_check = clock_now() + check_interval;
        }
    }
    monitor_leave(&watchdog->monitor);
    return NULL;
}

static void stop(void *context)
{
    struct watchdog *watchdog = context;
    monitor_set(&watchdog->monitor, &watchdog->is_stopping);
    pthread_join(watchdog->thread, NULL);
}

struct watchdog *watchdog_start(struct scope *scope, size_t max_peers, bool has_tls)
{
    struct watchdog *watchdog = SCOPE_NEW(scope, struct watchdog);
    *watchdog = (struct watchdog){max_peers, has_tls, .monitor = MONITOR_INIT};
    TAILQ_INIT(&watchdog->peers);
    watchdog->thread = thread_start(run, watchdog);
    return scope_adopt(scope, watchdog, stop);
}

/* Closes the oldest idle connection, if there is one. */
static bool make_room(struct watchdog *watchdog)
{
    for (struct peer *peer = TAILQ_FIRST(&watchdog->peers); peer; peer = TAILQ_NEXT(peer, link)) {
        const int64_t expectation = peer->expectation;
        if (awaited_of(expectation) == AWAIT_REQUEST && cut_off(peer, expectation))
            return true;
    }
    return false;
}

struct peer *peer_arrive(struct watchdog *watchdog, int socket)
{
    struct peer *peer = memory_alloc(sizeof *peer);
    *peer = (struct peer){watchdog, .socket = socket};
    monitor_enter(&watchdog->monitor);
    peer->is_surplus = watchdog->peer_count++ >= watchdog->max_peers && !make_room(watchdog);
    TAILQ_INSERT_TAIL(&watchdog->peers, peer, link);
    monitor_leave(&watchdog->monitor);
    return peer;
}

void peer_leave(struct peer *peer)
{
    struct watchdog *watchdog = peer->watchdog;
    monitor_enter(&watchdog->monitor);
    TAILQ_REMOVE(&watchdog->peers, peer, link);
    watchdog->peer_count--;
    monitor_leave(&watchdog->monitor);
    free(peer);
}

bool peer_is_surplus(const struct peer *peer)
{
    return peer->is_surplus;
}

bool peer_has_hung_up(const struct peer *peer)
{
    return poll(&(struct pollfd){peer->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

void peer_linger(struct peer *peer)
{
    struct watchdog *watchdog = peer->watchdog;
    monitor_enter(&watchdog->monitor);
    const size_t count = watchdog->lingering_count;
    const int copy = count < MAX_LINGERING ? fcntl(peer->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0) {
        watchdog->lingering[count].socket = copy;
        watchdog->lingering[count].deadline = clock_now() + LINGER_SECONDS;
        watchdog->lingering_count++;
        monitor_signal(&watchdog->monitor);
    }
    monitor_leave(&watchdog->monitor);
}
