/* Liveness, readiness and the OpenAPI document. None needs a token. */
#include "api/routes.h"

#include "base/asset.h"

bool health_live(struct call *call, struct error *err)
{
    (void)err;
    buffer_add(call->reply, "{\"status\":\"ok\"}");
    return true;
}

bool health_ready(struct call *call, struct error *err)
{
    if (call->service->is_stopping)
        return error_set(err, ERROR_UNAVAILABLE, "the server is stopping");
    return store_is_answering(call->service->store, err) && health_live(call, err);
}

bool health_openapi(struct call *call, struct error *err)
{
    (void)err;
    buffer_add_bytes(call->reply, asset_next("openapi/openapi.json", NULL)->content);
    return true;
}
