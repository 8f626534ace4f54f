/* What every call goes through: its token, its route, its ID, and the waits between its steps. */
#include "api/api.h"

#include "api/reference.h"
#include "api/routes.h"

#include <openssl/crypto.h>
#include <strings.h>

enum {
    MAX_RESTARTS = 8
};

static bool authenticate(const struct service *service, struct request *req, struct error *err)
{
    static const char scheme[] = "Bearer ";
    const char *header = request_header(req, "Authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return error_set(err, ERROR_UNAUTHORIZED,
                         "send 'Authorization: Bearer TOKEN'; 'expid token' prints the first one");

    const char *token = header + strlen(scheme);
    token += strspn(token, " ");
    const struct id digest = id_of((struct bytes){token, strcspn(token, " \t")});
    if (CRYPTO_memcmp(&digest, &service->admin_token, sizeof digest) != 0)
        return error_set(err, ERROR_UNAUTHORIZED, "the token is not valid");
    req->author = "admin";
    return true;
}

static bool begin(struct call *call, struct error *err)
{
    const struct route *route = call->request->route;
    call->settings = store_settings(call->service->store, call->scope);
    call->reply->size = 0;
    if (!route->names)
        return route->handle(call, err);
    if (route->takes_whole_id && id_parse(bytes_of(call->request->path_argument), &call->id))
        return route->handle(call, err);
    return reference_find(call, route->names, call->request->path_argument, NULL, route->handle,
                          err);
}

bool api_admit(void *app, struct request *req, struct error *err)
{
    struct service *service = app;
    if (!route_find(api_routes, req, err))
        return false;
    if (!req->route->is_public &&
        (!authenticate(service, req, err) || !store_is_answering(service->store, err)))
        return false;

    req->call = SCOPE_NEW(&req->scope, struct call);
    *req->call = (struct call){.request = req,
                               .service = service,
                               .scope = &req->scope,
                               .scratch = &req->scratch,
                               .reply = &req->reply,
                               .then = begin};
    return route_check_query(req, err);
}

bool api_step(struct request *req, struct error *err)
{
    struct call *call = req->call;
    const struct job *job = call->job;
    call->job = NULL;
    if (job && job->error) {
        *err = *job->error;
        return false;
    }
    if (job)
        call->rows = job->rows;

    call->is_stale = false;
    if (call->then(call, err))
        return true;
    if (!call->is_stale || call->restarts++ == MAX_RESTARTS)
        return false;
    return call_await(call, job_refresh(call->scope), begin);
}
