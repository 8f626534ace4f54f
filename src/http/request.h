/* One request, from its head to its reply. One thread works on it at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    REQUEST_MAX_HEADERS = 14
};

struct argument {
    const char *name;
    const char *value;
};

struct request {
    struct scope scope;   /* closes once the reply is sent, or the client has gone */
    struct scope scratch; /* closes after each step: the place for trees */
    char id[32];
    const char *method;
    const char *path;           /* as sent, not decoded */
    struct argument *arguments; /* of the query, decoded; ended by one without a name */
    struct buffer body;
    const struct route *route;
    const char *path_argument; /* what stood for the route's {parameter}, decoded */
    const char *author;        /* for the log */
    struct call *call;         /* the application's own */

    unsigned status;
    const char *media_type;
    struct buffer reply;
    struct argument headers[REQUEST_MAX_HEADERS];
};

/* NULL if there is none. */
const char *request_header(const struct request *req, const char *name);
const char *request_argument(const struct request *req, const char *name);

/* Adds a header to the reply, or to the problem if the request fails. Both strings are borrowed. */
void request_add_header(struct request *req, const char *name, const char *value);

/* Whether the head promises a body of at most 64 KiB. */
bool request_is_small(const struct request *req);

/* Whether the client has closed its end. It costs a system call. */
bool request_is_abandoned(const struct request *req);

/* Counts `size` bytes of input against the server's memory budget until the request ends. */
bool request_reserve(struct request *req, size_t size, struct error *err);

/* The same for `size` bytes of which no copies are made. */
bool request_reserve_kept(struct request *req, size_t size, struct error *err);

/*
 * Has the server, when this step has returned true, set the request aside and call `start`.
 * Some thread must later call request_wake, once, and the next step runs.
 */
void request_suspend(struct request *req, void (*start)(struct request *req));
void request_wake(struct request *req);

/* For the server: decodes the query, and makes the reply an RFC 9457 problem document. */
bool request_add_argument(struct request *req, struct bytes name, struct bytes value,
                          struct error *err);
void request_fail(struct request *req, const struct error *err);

/* Undoes percent-encoding. Refuses what is then not UTF-8, or holds a NUL. */
bool request_decode(struct scope *scope, struct bytes raw, const char **text, struct error *err);
