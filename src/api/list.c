#include "api/list.h"

#include "api/csv.h"
#include "api/dot.h"
#include "config/json.h"
#include "http/route.h"
#include "store/nodes.h"

#include <math.h>

enum {
    DEFAULT_LIMIT = 100,
    MAX_LIMIT = 1000
};

bool list_read_limit(const struct call *call, size_t *limit, struct error *err)
{
    double number = DEFAULT_LIMIT;
    if (!call_number(call, "limit", &number, err) || number < 1 || number > MAX_LIMIT ||
        number != floor(number))
        return error_set(err, ERROR_INPUT, "'limit' must be a whole number from 1 to %d",
                         MAX_LIMIT);
    *limit = (size_t)number;
    return true;
}

bool list_open(struct call *call, bool (*write_item)(struct buffer *, struct row),
               struct page *page, struct error *err)
{
    double cursor = 0;
    if (!list_read_limit(call, &page->limit, err))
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

/* Other formats are made from the JSON, so that every list has them. */

static bool is_of_nodes(const struct route *route)
{
    const char *last = strrchr(route->path, '/');
    return strcmp(last, "/nodes") == 0 || strcmp(last, "/ancestors") == 0 ||
           strcmp(last, "/descendants") == 0;
}

/* A list of lineage lacks the node that it is about, without which a graph would fall apart. */
static bool read_subject(const struct call *call, struct scope *scope, json_t **subject,
                         struct error *err)
{
    struct buffer text = {.scope = scope};
    if (!call->request->route->names || call->rows.count == 0)
        return true;
    node_row_write(&text, rows_at(call->rows, 0));
    return json_read(scope, buffer_bytes(&text), subject, err);
}

static bool convert(struct session *session, void *context, struct error *err)
{
    (void)session;
    SCOPE(scope);
    struct call *call = context;
    struct request *req = call->request;
    json_t *list;
    json_t *subject = NULL;
    if (!json_read(&scope, buffer_bytes(call->reply), &list, err))
        return error_wrap(err, "converting the list");

    const char *next = member_text(list, "next");
    if (next)
        request_add_header(req, "X-Next-Cursor", scope_text(call->scope, bytes_of(next)));
    call->reply->size = 0;
    if (strcmp(request_argument(req, "format"), "csv") == 0) {
        req->media_type = "text/csv; charset=utf-8";
        return csv_write(call->reply, member_get(list, "items"), err);
    }
    req->media_type = "text/vnd.graphviz";
    if (!read_subject(call, &scope, &subject, err))
        return false;
    buffer_add(call->reply, dot_of(&scope, member_get(list, "items"), subject));
    return true;
}

static bool on_converted(struct call *call, struct error *err)
{
    (void)call;
    (void)err;
    return true;
}

/* A page may be megabytes long, which is too much for an HTTP thread. */
static bool convert_elsewhere(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, job_task(call->scope, LANE_SLOW, convert, call), on_converted);
}

bool list_convert(struct call *call, struct error *err)
{
    const struct route *route = call->request->route;
    const char *format = request_argument(call->request, "format");
    if (!format || !route->queries || !strstr(route->queries, "cursor") ||
        strcmp(format, "json") == 0 || call->then == on_converted)
        return true;

    const bool is_graph = strcmp(format, "dot") == 0 && is_of_nodes(route);
    if (is_graph && route->names)
        return call_await(call, nodes_show(call->scope, &call->id), convert_elsewhere);
    if (is_graph || strcmp(format, "csv") == 0)
        return convert_elsewhere(call, err);
    return error_set(err, ERROR_INPUT, "'format' must be %s",
                     is_of_nodes(route) ? "json, csv or dot" : "json or csv");
}
