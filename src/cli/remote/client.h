/* Calls to the service, over one persistent connection. A client serves one thread at a time.
 *
 * The saved admin token is used only for a loopback URL, so that a mistyped URL cannot send it to
 * another machine. */
#pragma once

#include "cli/command.h"

/* --url, --token, --data-dir, --ca-file and --timeout. */
extern const struct command_option client_options[];

/* The caller may change these between calls. */
struct client {
    /* Seconds that a call may take, with its retries. It must allow for a `wait`. */
    double timeout;
    /* Whether to retry when the service is unavailable. It is set by --timeout, and once the
     * service has answered. Until then a failure most likely means a wrong URL, and is reported at
     * once. */
    bool expects_service;
    bool is_hasty; /* it never retries */

    struct connection *connection; /* private */
};

/* Reads the options, and does not yet connect. The invocation's scope owns the connection. */
bool client_open(const struct invocation *call, struct client *client, struct error *err);

/* A zeroed client is offline: each of its calls fails at once. */
bool client_is_offline(const struct client *client);

/* A client on the same connection, for a caller that must not be held up for more than `seconds`.
 */
struct client client_for_one_try(const struct client *client, double seconds);

/* The service's URL, without a trailing slash. */
const char *client_url(const struct client *client);

/*
 * Sends `body`, which may be NULL, and gives a reply that `scope` owns. Every number in a reply is
 * a JSON_REAL. A refusal becomes an error with its status's code. A busy service or a lost
 * connection is tried again until the timeout, and is then ERROR_UNAVAILABLE.
 */
bool client_call(struct client *client, struct scope *scope, const char *method, const char *path,
                 const json_t *body, json_t **reply, struct error *err);

/* Like client_call, but the first POSTs raw bytes, and the second GETs raw bytes. */
bool client_upload(struct client *client, struct scope *scope, const char *path, struct bytes body,
                   json_t **reply, struct error *err);
bool client_download(struct client *client, struct scope *scope, const char *path,
                     struct bytes *body, struct error *err);

/* A header of the latest reply, or NULL. */
const char *client_header(const struct client *client, struct scope *scope, const char *name);

/* Whether that member of a reply is `text`. */
bool reply_says(const json_t *reply, const char *member, const char *text);

/* `pattern` with its one `{}` replaced by `id`, escaped: "/v1/claims/{}/end". */
const char *client_path(struct scope *scope, const char *pattern, const char *id);

/* `path` with one more query parameter, escaped, or as it is if `value` is NULL. */
const char *client_query(struct scope *scope, const char *path, const char *name,
                         const char *value);
