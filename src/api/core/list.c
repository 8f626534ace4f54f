#include "api/core/list.h"

#include <math.h>

enum {
    DEFAULT_LIMIT = 100,
    MAX_LIMIT = 1000
};

static bool read_limit(const struct call *call, int most, size_t *limit, struct error *err)
{
    double number = DEFAULT_LIMIT;
    if (!call_number(call, "limit", &number, err) || number < 1 || number > most ||
        number != floor(number))
        return error_set(err, ERROR_INPUT, "'limit' must be a whole number from 1 to %d", most);
    *limit = (size_t)number;
    return true;
}

bool list_read_limit(const struct call *call, size_t *limit, struct error *err)
{
    return read_limit(call, MAX_LIMIT, limit, err);
}

bool list_read_order(const struct call *call, bool *newest_first, struct error *err)
{
    const char *order = request_argument(call->request, "order");
    *newest_first = order && strcmp(order, "newest") == 0;
    return !order || *newest_first || strcmp(order, "oldest") == 0 ||
           error_set(err, ERROR_INPUT, "'order' must be oldest or newest");
}

bool list_open(struct call *call, bool (*write_item)(struct buffer *, struct row),
               struct page *page, struct error *err)
{
    return list_open_up_to(call, MAX_LIMIT, write_item, page, err);
}

bool list_open_up_to(struct call *call, int most, bool (*write_item)(struct buffer *, struct row),
                     struct page *page, struct error *err)
{
    double cursor = 0;
    if (!read_limit(call, most, &page->limit, err))
        return false;
    if (!call_number(call, "cursor", &cursor, err) || cursor > 0x1p53 || cursor != floor(cursor))
        return error_set(err, ERROR_INPUT, "'cursor' must be the 'next' of an earlier page");

    struct list *list = call->state = SCOPE_NEW(call->scope, struct list);
    page->after = (int64_t)cursor;
    *list = (struct list){*page, write_item};
    return true;
}

void list_write(struct call *call, struct rows rows)
{
    const struct list *list = call->state;
    size_t count = 0;
    write_array(call->reply, "items");
    while (count < rows.count && count < list->page.limit &&
           list->write_item(call->reply, rows_at(rows, count)))
        count++;
    write_array_end(call->reply);

    if (count == rows.count)
        write_null(call->reply, "next");
    else
        write_text(call->reply, "next",
                   scope_format(call->scratch, "%lld",
                                (long long)row_integer(rows_at(rows, count - 1), "seq")));
}

bool list_reply(struct call *call, struct error *err)
{
    (void)err;
    write_object(call->reply, NULL);
    list_write(call, call->rows);
    write_object_end(call->reply);
    return true;
}

bool list_write_row(struct buffer *out, struct row row)
{
    row_write(out, NULL, row, "id");
    return true;
}
