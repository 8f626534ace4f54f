/* The dashboard's files. They need no token: all that the page shows, it gets from the API. */
#include "api/routes.h"

#include "base/asset.h"

/* The content security policy. With Trusted Types required, the browser refuses to parse any string
 * as markup, so users' text cannot become script. */
static const char content_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

static const char *media_type_of(const char *path)
{
    static const struct argument types[] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < ARRAY_LEN(types); i++)
        if (strcmp(strrchr(path, '.'), types[i].name) == 0)
            return types[i].value;
    return "application/octet-stream";
}

static bool send_file(struct call *call, const char *name, struct error *err)
{
    const char *path = scope_format(call->scratch, "src/web/%s", name);
    const struct asset *file = asset_next(path, NULL);
    if (!file || strcmp(file->path, path) != 0)
        return error_set(err, ERROR_NOT_FOUND, "the dashboard has no such file");

    struct request *req = call->request;
    const struct id digest = id_of(file->content);
    const char *tag = scope_format(call->scope, "\"%s\"", id_short(&digest).text);
    const char *held = request_header(req, "If-None-Match");
    req->status = held && strstr(held, tag) ? 304 : 200;
    req->media_type = media_type_of(path);
    request_add_header(req, "ETag", tag);
    request_add_header(req, "Cache-Control", "no-cache");
    request_add_header(req, "Content-Security-Policy", content_policy);
    request_add_header(req, "X-Content-Type-Options", "nosniff");

    /* With a 304, libmicrohttpd sends the length and not the body. */
    buffer_add_bytes(call->reply, file->content);
    return true;
}

bool web_page(struct call *call, struct error *err)
{
    return send_file(call, "index.html", err);
}

bool web_file(struct call *call, struct error *err)
{
    return send_file(call, call->request->path + strlen("/web/"), err);
}
