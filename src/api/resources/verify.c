/* Checking what is stored. */
#include "api/routes.h"

#include "api/core/list.h"
#include "store/transfer/verify.h"

#include <math.h>

enum {
    MAX_PARTS = 64
};

bool verify_registry(struct call *call, struct error *err)
{
    struct page page;
    double part = 0, parts = 1;
    if (!list_open(call, NULL, &page, err) || !call_number(call, "part", &part, err) ||
        !call_number(call, "parts", &parts, err))
        return false;
    if (parts < 1 || parts > MAX_PARTS || parts != floor(parts))
        return error_set(err, ERROR_INPUT, "'parts' must be a whole number from 1 to %d",
                         MAX_PARTS);
    if (part >= parts || part != floor(part))
        return error_set(err, ERROR_INPUT, "'part' must be a whole number below 'parts'");

    struct verification *verification = SCOPE_NEW(call->scope, struct verification);
    *verification = (struct verification){call->settings, page.after, (int64_t)part, (int64_t)parts,
                                          call->reply};
    return call_await(call, verify_page(call->scope, verification), NULL);
}
