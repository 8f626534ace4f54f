#include "api/formats/convert.h"

#include "api/formats/csv.h"
#include "api/formats/dot.h"
#include "config/formats/json.h"
#include "store/queries/nodes.h"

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

static bool run_conversion(struct session *session, void *context, struct error *err)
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

/* A page may be megabytes long, which is too much for an HTTP thread. */
static bool convert_elsewhere(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, job_task(call->scope, POOL_SLOW, run_conversion, call), NULL);
}

bool convert_list(struct call *call, struct error *err)
{
    const struct route *route = call->request->route;
    const char *format = request_argument(call->request, "format");
    if (!format || !route->queries || !strstr(route->queries, "cursor") ||
        strcmp(format, "json") == 0 || !call->then)
        return true;

    const bool is_graph = strcmp(format, "dot") == 0 && is_of_nodes(route);
    if (is_graph && route->names)
        return call_await(call, nodes_show(call->scope, &call->id), convert_elsewhere);
    if (is_graph || strcmp(format, "csv") == 0)
        return convert_elsewhere(call, err);
    return error_set(err, ERROR_INPUT, "'format' must be %s",
                     is_of_nodes(route) ? "json, csv or dot" : "json or csv");
}
