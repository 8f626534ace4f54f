/*
 * What libmicrohttpd lacks: deadlines, a refusal at any moment, and a close that does not lose it.
 * One thread watches all the connections. Every function is thread-safe.
 */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct watchdog;
struct peer;

/* What the server is waiting for a peer to do. */
enum duty {
    DUTY_NONE,
    DUTY_IDLE, /* to begin a request */
    DUTY_SEND, /* to send more of one */
    DUTY_READ, /* to take the reply */
};

/* Runs until the scope closes. Past `max_peers`, each newcomer takes the place of an idle one. */
struct watchdog *watchdog_start(struct scope *scope, size_t max_peers, bool has_tls);

struct peer *peer_arrive(struct watchdog *watchdog, int socket);
void peer_leave(struct peer *peer);

/* Whether it came when the server was full and nobody was idle. */
bool peer_is_surplus(const struct peer *peer);

/* `deadline` is a reading of clock_now. False if it missed the last one, and was cut off. */
bool peer_expect(struct peer *peer, enum duty duty, double deadline);

bool peer_has_hung_up(const struct peer *peer);

/* Writes a problem straight to the socket, which must then be closed. Under TLS it cannot. */
bool peer_refuse(struct peer *peer, const char *request_id, const struct error *err);

/*
 * Closing a socket with unread input resets it, and a client that is still sending never sees why
 * it was refused. This has the rest read and dropped first, for a few seconds at most.
 */
void peer_linger(struct peer *peer);
