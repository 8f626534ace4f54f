#include "http/route.h"

static bool path_matches(const char *pattern, const char *path, struct bytes *argument)
{
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        *argument = (struct bytes){path, strcspn(path, "/")};
        if (argument->size == 0)
            return false;
        path += argument->size;
        pattern += strcspn(pattern, "/");
    }
    return *path == '\0';
}

bool route_find(const struct route *routes, struct request *req, struct error *err)
{
    const char *method = strcmp(req->method, "HEAD") == 0 ? "GET" : req->method;
    struct buffer allowed = {.scope = &req->scope};

    for (const struct route *route = routes; route->method; route++) {
        struct bytes argument = {0};
        if (!path_matches(route->path, req->path, &argument))
            continue;
        if (strcmp(route->method, method) == 0) {
            req->route = route;
            return !argument.data ||
                   request_decode(&req->scope, argument, &req->path_argument, err);
        }
        buffer_format(&allowed, "%s%s", allowed.size ? ", " : "", route->method);
    }

    if (allowed.size == 0)
        return error_set(err, ERROR_NOT_FOUND, "there is no such path; /openapi.json lists them");
    request_add_header(req, "Allow", buffer_text(&allowed));
    return error_set(err, ERROR_METHOD, "this path takes only %s", allowed.data);
}

/* Whether `name` is one of the `queries`, and if so whether it may be repeated. */
static bool is_listed(const char *queries, const char *name, bool *may_repeat)
{
    while (*queries) {
        struct bytes word = {queries, strcspn(queries, " ")};
        queries += word.size + (queries[word.size] == ' ');
        if (*name && bytes_skip(&word, name) && (word.size == 0 || bytes_are(word, "..."))) {
            *may_repeat = word.size > 0;
            return true;
        }
    }
    return false;
}

bool route_check_query(const struct request *req, struct error *err)
{
    const char *queries = req->route->queries ? req->route->queries : "";
    for (const struct argument *argument = req->arguments; argument && argument->name; argument++) {
        bool may_repeat;
        if (!is_listed(queries, argument->name, &may_repeat))
            return error_set(err, ERROR_INPUT,
                             "unknown query parameter '%.40s'; this call takes: %s", argument->name,
                             *queries ? queries : "none");
        if (!may_repeat && request_argument(req, argument->name) != argument->value)
            return error_set(err, ERROR_INPUT, "the query parameter '%s' is given twice",
                             argument->name);
    }
    return true;
}
