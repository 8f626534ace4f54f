/* Going through a list, which the service gives a page at a time. */
#pragma once

#include "base/buffer.h"
#include "cli/remote/client.h"

struct pages {
    struct client *client;
    const char *path;
    size_t longest; /* the most items that the service gives in a page */
    struct buffer cursor;
    bool is_over;
};

struct pages pages_open(struct client *client, struct scope *scope, const char *path);

/* Fetches the next page, of up to `limit` items, into `scope`. Pass 0 for a list that takes no
 * limit. */
bool pages_next(struct pages *pages, struct scope *scope, size_t limit, json_t **page,
                struct error *err);

/* Up to `most` items, as if they were one page. */
bool pages_gather(struct client *client, struct scope *scope, const char *path, size_t most,
                  json_t **reply, struct error *err);

/* The same, from pages that have been opened. */
bool pages_gather_from(struct pages pages, struct scope *scope, size_t most, json_t **reply,
                       struct error *err);
