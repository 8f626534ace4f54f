/* The watchdog adds three things that libmicrohttpd lacks: a deadline for each stage of a request,
 * an error reply at any moment, and a way to close the socket without losing that reply. Without
 * deadlines, a few slow clients could hold every connection for ever.
 *
 * A peer is one client connection. One thread watches them all. Every function is thread-safe. */
#pragma once

#include "base/error.h"
#include "base/scope.h"

struct watchdog;
struct peer;

/* What the server is waiting for the client to do. */
enum awaited {
    AWAIT_NOTHING,
    AWAIT_REQUEST, /* to begin a request */
    AWAIT_INPUT,   /* to send more of one */
    AWAIT_READ,    /* to take the reply */
};

/* Runs until the scope closes. Once there are `max_peers` connections, each new one makes the
 * watchdog close the oldest idle one. */
struct watchdog *watchdog_start(struct scope *scope, size_t max_peers, bool has_tls);

struct peer *peer_arrive(struct watchdog *watchdog, int socket);
void peer_leave(struct peer *peer);

/* Whether the connection arrived when the server was full and none was idle. It gets a 503. */
bool peer_is_surplus(const struct peer *peer);

/* Sets what the peer must do next, and by when. `deadline` is a reading of clock_now. Returns false
 * if the peer has missed its previous deadline and been cut off. */
bool peer_expect(struct peer *peer, enum awaited awaited, double deadline);

bool peer_has_hung_up(const struct peer *peer);

/* Writes an error reply straight to the socket, which must then be closed. Returns false under TLS,
 * where only libmicrohttpd can write. */
bool peer_refuse(struct peer *peer, const char *request_id, const struct error *err);

/*
 * Closing a socket with unread input resets it, and a client that is still sending never sees why
 * it was refused. This has the rest read and dropped first, for a few seconds at most.
 */
void peer_linger(struct peer *peer);
