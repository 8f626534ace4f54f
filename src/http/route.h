/* Routes are data. Dispatch, 404, 405 and the check of a query all come from one table. */
#pragma once

#include "http/request.h"

/* Each role may do everything that the ones before it may. */
enum role {
    ROLE_ANYONE,
    ROLE_READER,
    ROLE_JOB,
    ROLE_WRITER,
    ROLE_ADMIN,
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is for reading the table. */
struct route {
    const char *method; /* NULL ends the table */
    const char *path;   /* one segment may be a {parameter} */
    enum role role;
    bool (*handle)(struct call *call, struct error *err);
    const char *names;   /* the kind of node or record that the {parameter} names, or NULL */
    const char *queries; /* the query parameters, separated by spaces; "name..." may repeat */
    bool takes_whole_id; /* a full ID skips the look-up, since the handler's query will check it */
    bool is_heavy;       /* may compute for long even on a small body */
    bool is_unlimited;   /* exempt from a token's rate limit, so that no claim lapses over it */
    bool is_routine; /* called again and again by machines, so a success is logged only as debug */
    size_t max_body; /* 0 for the server's limit */
};

/* Fills in the request's `route` and `path_argument`. HEAD finds the route of GET. */
bool route_find(const struct route *routes, struct request *req, struct error *err);

/* Refuses a query parameter that the route does not list, or that is repeated but may not be. */
bool route_check_query(const struct request *req, struct error *err);
