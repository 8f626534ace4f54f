#include "api/formats/convert.h"

#include "api/formats/csv.h"
#include "api/formats/dot.h"
#include "base/builder.h"
#include "store/queries/nodes.h"

struct conversion {
    bool is_graph;
    struct rows subject; /* for a graph of lineage, the node that it is about */
    struct builder list;
};

static bool is_of_nodes(const struct route *route)
{
    const char *last = strrchr(route->path, '/');
    return strcmp(last, "/nodes") == 0 || strcmp(last, "/ancestors") == 0 ||
           strcmp(last, "/descendants") == 0;
}

static bool on_subject(struct call *call, struct error *err)
{
    call->conversion->subject = call->rows;
    return call->request->route->handle(call, err);
}

bool convert_begin(struct call *call, struct error *err)
{
    const struct route *route = call->request->route;
    const char *format = request_argument(call->request, "format");
    if (!format || !strstr(route->queries, "cursor") || strcmp(format, "json") == 0)
        return route->handle(call, err);

    const bool is_graph = strcmp(format, "dot") == 0 && is_of_nodes(route);
    if (!is_graph && strcmp(format, "csv") != 0)
        return error_set(err, ERROR_INPUT, "'format' must be %s",
                         is_of_nodes(route) ? "json, csv or dot" : "json or csv");

    call->conversion = SCOPE_NEW(call->scope, struct conversion);
    call->conversion->is_graph = is_graph;
    call->conversion->list.scope = call->scope;
    call->reply->builder = &call->conversion->list;
    /* A page may be megabytes long, and building its tree would stall an HTTP thread. */
    request_make_heavy(call->request);

    /* A list of ancestors or descendants lacks the node itself, which joins the graph together. */
    if (is_graph && route->names)
        return call_await(call, nodes_show(call->scope, &call->id), on_subject);
    return route->handle(call, err);
}

static const json_t *subject_of(struct scope *scope, struct rows rows)
{
    struct builder node = {.scope = scope};
    if (rows.count > 0)
        node_row_write(&(struct buffer){.scope = scope, .builder = &node}, rows_at(rows, 0));
    return node.root;
}

bool convert_finish(struct call *call, struct error *err)
{
    const struct conversion *conversion = call->conversion;
    struct request *req = call->request;
    if (!conversion)
        return true;

    call->reply->builder = NULL;
    if (conversion->list.has_failed || call->reply->size > 0)
        return error_set(err, ERROR_SYSTEM, "the list cannot be converted; ask for JSON");

    const char *next = member_text(conversion->list.root, "next");
    if (next)
        request_add_header(req, "X-Next-Cursor", scope_text(call->scope, bytes_of(next)));

    /* The tree is freed with this step, and not held while a slow client reads the reply. */
    const json_t *list = scope_json(call->scratch, json_copy(conversion->list.root));
    json_object_clear(conversion->list.root);
    if (!conversion->is_graph) {
        req->media_type = "text/csv; charset=utf-8";
        return csv_write(call->reply, list, err);
    }
    req->media_type = "text/vnd.graphviz";
    buffer_add(call->reply, dot_of(call->scratch, member_get(list, "items"),
                                   subject_of(call->scratch, conversion->subject)));
    return true;
}
