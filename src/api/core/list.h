/* Lists: {"items": [...], "next": CURSOR}. */
#pragma once

#include "api/core/call.h"

struct list {
    struct page page;
    /* Writes one item. False ends the page before it. */
    bool (*write_item)(struct buffer *out, struct row row);
};

bool list_read_limit(const struct call *call, size_t *limit, struct error *err);

/* Reads `limit` and `cursor`, and makes the list the call's state. */
bool list_open(struct call *call, bool (*write_item)(struct buffer *, struct row),
               struct page *page, struct error *err);

/* The same, for a list whose `limit` may be as much as `most`. */
bool list_open_up_to(struct call *call, int most, bool (*write_item)(struct buffer *, struct row),
                     struct page *page, struct error *err);

/* Writes `items` and `next` into an open object. */
void list_write(struct call *call, struct rows rows);

/* The step that replies with the last job's rows. */
call_step list_reply;

/* Writes the columns from `id` on. */
bool list_write_row(struct buffer *out, struct row row);

/* Reads the query parameter `order`, for a list that can run either way. */
bool list_read_order(const struct call *call, bool *newest_first, struct error *err);
