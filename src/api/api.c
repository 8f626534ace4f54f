/* What every call goes through: finding its route, checking its token, resolving the ID in its
 * path, and running its steps.
 *
 * Each server caches the settings (profiles and tokens), and polls the database for changes.
 * Another server may have changed them since the last poll. So a call that meets an unknown token
 * or profile, or whose profile the database reports as outdated, waits for the next poll and starts
 * again. Without this, a token or profile made on one server would briefly fail on the others. */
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

/* The body may have taken long to arrive, and a text in it may have been redacted meanwhile. */
static const char *redact_argument(struct call *call)
{
    const struct settings *latest = store_settings(call->service->store, call->scope);
    if (latest->redactions.count > call->settings->redactions.count)
        call->settings = latest;
    struct redactor redactor = call_redactor(call, call->scope);
    const char **argument = &call->request->path_argument;
    return *argument = *argument ? redact_text(&redactor, bytes_of(*argument)).data : NULL;
}

static bool dispatch(struct call *call, struct error *err)
{
    const struct route *route = call->request->route;
    const char *argument = redact_argument(call);
    call->reply->size = 0;
    call->parent_keys = NULL;
    call->lacks_parent_keys = false;
    if (!route_check_query(call->request, err))
        return false;
    if (!route->names || (route->takes_whole_id && id_parse(bytes_of(argument), &call->id)))
        return convert_begin(call, err);
    return reference_find(call, route->names, argument, NULL, convert_begin, err);
}

static bool restart(struct call *call, struct error *err)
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
        return access_charge(call, err);
    /* The token may be newer than our settings, so check it again after the next poll. A request
     * with a large body is refused now, so that an unknown caller cannot make us hold it. */
    call->then = restart;
    return access_may_be_new(call) && request_is_small(req);
}

/* Takes the result of a finished job. A job with neither a query nor a task was a wait for the
 * poller. After one, the call adopts the new settings and checks its token again, since that may
 * have been revoked meanwhile. */
static bool take_outcome(struct call *call, const struct job *job, struct error *err)
{
    if (job->error) {
        *err = *job->error;
        return false;
    }
    call->rows = job->rows;
    if (job->query || job->task)
        return true;
    /* Nobody would use or release a claim granted now. */
    if (job->subject && request_is_abandoned(call->request))
        return error_set(err, ERROR_TIMEOUT, "the client hung up while it waited");
    const size_t redactions = call->settings->redactions.count;
    call->settings = store_settings(call->service->store, call->scope);
    /* What a waiting launcher sent may hold a text that has been redacted since. */
    if (job->subject && call->settings->redactions.count != redactions)
        return call_is_stale(call, "redactions", err);
    return access_check(call, err);
}

bool api_step(struct request *req, struct error *err)
{
    struct call *call = req->call;
    const struct job *job = call->job;
    call->job = NULL;
    call->is_stale = false;
    if ((!job || take_outcome(call, job, err)) && (!call->then || call->then(call, err)))
        return call->job || convert_finish(call, err);
    return call->is_stale && call->restarts++ < MAX_RESTARTS && restart(call, err);
}
