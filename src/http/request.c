#include "http/request.h"

#include "base/writer.h"

#include <assert.h>
#include <microhttpd.h>

enum {
    MAX_ARGUMENTS = 64
};

const char *request_argument(const struct request *req, const char *name)
{
    for (const struct argument *argument = req->arguments; argument && argument->name; argument++)
        if (strcmp(argument->name, name) == 0)
            return argument->value;
    return NULL;
}

void request_add_header(struct request *req, const char *name, const char *value)
{
    size_t count = 0;
    while (req->headers[count].name)
        count++;
    assert(count + 1 < REQUEST_MAX_HEADERS);
    req->headers[count] = (struct argument){name, value};
}

bool request_decode(struct scope *scope, struct bytes raw, const char **text, struct error *err)
{
    char *decoded = scope_text(scope, raw);
    const size_t size = MHD_http_unescape(decoded);
    *text = decoded;
    /* json_string fails on invalid UTF-8, so it serves as the check. */
    if (strlen(decoded) != size || !scope_json(scope, json_string(decoded)))
        return error_set(err, ERROR_INPUT, "the URL holds a NUL or invalid UTF-8");
    return true;
}

bool request_add_argument(struct request *req, struct bytes name, struct bytes value,
                          struct error *err)
{
    size_t count = 0;
    while (req->arguments && req->arguments[count].name)
        count++;
    if (count == MAX_ARGUMENTS)
        return error_set(err, ERROR_INPUT, "more than %d query parameters", MAX_ARGUMENTS);

    req->arguments =
        scope_resize(&req->scope, req->arguments, (count + 2) * sizeof *req->arguments);
    struct argument *added = &req->arguments[count];
    added[0] = added[1] = (struct argument){0};
    return request_decode(&req->scope, value, &added->value, err) &&
           request_decode(&req->scope, name, &added->name, err);
}

void request_fail(struct request *req, const struct error *err)
{
    static const struct {
        unsigned status;
        struct argument header;
    } problems[] = {
        [ERROR_INPUT] = {400},       [ERROR_UNAUTHORIZED] = {401, {"WWW-Authenticate", "Bearer"}},
        [ERROR_FORBIDDEN] = {403},   [ERROR_NOT_FOUND] = {404},
        [ERROR_METHOD] = {405},      [ERROR_TIMEOUT] = {408},
        [ERROR_CONFLICT] = {409},    [ERROR_TOO_LARGE] = {413},
        [ERROR_UNSUPPORTED] = {415}, [ERROR_RATE_LIMIT] = {429, {"Retry-After", "1"}},
        [ERROR_SYSTEM] = {500},      [ERROR_UNAVAILABLE] = {503, {"Retry-After", "1"}},
    };
    req->status = problems[err->code].status;
    req->media_type = "application/problem+json";
    if (problems[err->code].header.name)
        request_add_header(req, problems[err->code].header.name, problems[err->code].header.value);

    struct buffer *out = &req->reply;
    buffer_discard(out);
    write_object(out, NULL);
    write_text(out, "type", "about:blank");
    write_text(out, "title", MHD_get_reason_phrase_for(req->status));
    write_number(out, "status", req->status);
    write_text(out, "detail", err->message);
    if (err->pointer[0])
        write_text(out, "pointer", err->pointer);
    write_text(out, "request_id", req->id);
    write_object_end(out);
}
