/* The HTTP server. It reads requests within its limits, and runs each as a series of steps. */
#pragma once

#include "http/request.h"

struct server;

struct server_settings {
    const char *listen;       /* HOST:PORT, where port 0 picks a free one */
    struct bytes certificate; /* PEM, followed by a NUL; both are absent for plain HTTP */
    struct bytes key;
    bool is_behind_proxy; /* allows plain HTTP beyond loopback */
    size_t max_body;
    void *app;
    /* Sees the head alone, finds the route, and may refuse before any body is read. */
    bool (*admit)(void *app, struct request *req, struct error *err);
    /* Fills in the reply, or calls request_suspend and is called again. It must not block. */
    bool (*step)(struct request *req, struct error *err);
};

/* Binds the address, but accepts nothing until server_start. The server stops when the scope
 * closes; every suspended request must have been woken by then. */
bool server_open(struct scope *scope, const struct server_settings *settings,
                 struct server **server, struct error *err);

bool server_start(struct server *server, struct error *err);

/* For example "http://127.0.0.1:8470". The server owns the text. */
const char *server_url(const struct server *server);

/* Takes no more connections, and gives the requests in flight `seconds` to finish. */
void server_drain(struct server *server, double seconds);
