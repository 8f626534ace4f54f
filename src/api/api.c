/* What every call goes through: its route, its token, its ID, and the waits between its steps. */
#include "api/api.h"

#include "api/core/access.h"
#include "api/core/reference.h"
#include "api/formats/convert.h"
#include "api/routes.h"

enum {
    MAX_RESTARTS = 8
};

static bool reply_to_preflight(struct call *call, struct error *err)
{
    (void)err;
    call->request->status = 204;
    return true;
}

static bool dispatch(struct call *call, struct error *err)
{
    const struct route *route = call->request->route;
    const char *argument = call->request->path_argument;
    call->reply->size = 0;
    if (!route_check_query(call->request, err))
        return false;
    if (!route->names || (route->takes_whole_id && id_parse(bytes_of(argument), &call->id)))
        return route->handle(call, err);
    return reference_find(call, route->names, argument, NULL, route->handle, err);
}

static bool begin_again(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, job_refresh(call->scope), dispatch);
}

bool api_admit(void *app, struct request *req, struct error *err)
{
    static const struct route preflight = {"OPTIONS", "*", ROLE_ANYONE,
                                           .handle = reply_to_preflight};
    struct service *service = app;
    if (access_allow_origin(service, req))
        req->route = &preflight;
    else if (!route_find(api_routes, req, err))
        return false;

    struct call *call = req->call = SCOPE_NEW(&req->scope, struct call);
    *call = (struct call){.request = req,
                          .service = service,
                          .settings = store_settings(service->store, &req->scope),
                          .scope = &req->scope,
                          .scratch = &req->scratch,
                          .reply = &req->reply,
                          .then = req->route == &preflight ? reply_to_preflight : dispatch};
    if (access_check(call, err))
        return true;
    /* It gets a second look after the next poll, unless that would mean holding a large body. */
    call->then = begin_again;
    return access_may_be_new(call) && request_is_small(req);
}

/* After waiting for a poll, a call takes up the new settings, in which its token may be dead. */
static bool take_outcome(struct call *call, const struct job *job, struct error *err)
{
    if (job->error) {
        *err = *job->error;
        return false;
    }
    call->rows = job->rows;
    if (job->query || job->task)
        return true;
    if (job->subject && request_is_abandoned(call->request)) /* It must not be given a claim. */
        return error_set(err, ERROR_TIMEOUT, "the client hung up while it waited");
    call->settings = store_settings(call->service->store, call->scope);
    return access_check(call, err);
}

bool api_step(struct request *req, struct error *err)
{
    struct call *call = req->call;
    const struct job *job = call->job;
    call->job = NULL;
    call->is_stale = false;
    if ((!job || take_outcome(call, job, err)) && (!call->then || call->then(call, err)))
        return call->job || convert_list(call, err);
    return call->is_stale && call->restarts++ < MAX_RESTARTS && begin_again(call, err);
}
