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
    struct scope scratch; /* closes after each step; parsed trees belong here */
    char id[32];
    const char *method;
    const char *path;           /* as sent, not decoded */
    struct argument *arguments; /* of the query, decoded; ended by one without a name */
    struct buffer body;
    const struct route *route;
    const char *path_argument; /* the segment that matched the route's {parameter}, decoded */
    const char *author;        /* the name of the caller's token */
    struct call *call;         /* the application's state; the server never reads it */

    unsigned status;
    const char *media_type;
    struct buffer reply;
    struct argument headers[REQUEST_MAX_HEADERS];
};

/* A request header or a query parameter, or NULL if it is absent. */
const char *request_header(const struct request *req, const char *name);
const char *request_argument(const struct request *req, const char *name);

/* Adds a header to the reply, even if that turns out to be an error. Both strings are borrowed. */
void request_add_header(struct request *req, const char *name, const char *value);

/* Whether the head promises a body of at most 64 KiB. */
bool request_is_small(const struct request *req);

/* Moves the request's later steps to the heavy thread, where they stall no other connection. */
void request_make_heavy(struct request *req);

/* Whether the client has closed its end. It costs a system call. */
bool request_is_abandoned(const struct request *req);

/* Counts `size` bytes of input, and the copies that will be made of them, against the server's
 * memory budget until the request ends. Fails with ERROR_UNAVAILABLE if the budget is spent. */
bool request_reserve(struct request *req, size_t size, struct error *err);

/* The same, for `size` bytes that will not be copied. */
bool request_reserve_kept(struct request *req, size_t size, struct error *err);

/* Asks the server to suspend the request once the current step has returned true, and then to call
 * `start`. Some thread must later call request_wake exactly once, and the next step then runs. */
void request_suspend(struct request *req, void (*start)(struct request *req));
void request_wake(struct request *req);

/* For the server's own use. The first decodes and adds a query parameter. The second replaces the
 * reply with an RFC 9457 problem document. */
bool request_add_argument(struct request *req, struct bytes name, struct bytes value,
                          struct error *err);
void request_fail(struct request *req, const struct error *err);

/* Undoes percent-encoding. Refuses what is then not UTF-8, or holds a NUL. */
bool request_decode(struct scope *scope, struct bytes raw, const char **text, struct error *err);
