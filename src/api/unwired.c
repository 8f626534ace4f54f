#include "compat/fingerprint.h"

bool fingerprint_compute(struct scope *scope, const struct catalog *catalog, const char *scheme,
                         struct bytes request, json_t **reply, struct error *err)
{
    (void)scope, (void)catalog, (void)scheme, (void)request, (void)reply;
    return error_set(err, ERROR_NOT_FOUND, "no scheme is built in");
}

bool fingerprint_labels(struct scope *scope, const struct catalog *catalog, const json_t *request,
                        json_t **labels, struct error *err)
{
    (void)scope, (void)catalog, (void)request, (void)err;
    *labels = NULL;
    return true;
}
