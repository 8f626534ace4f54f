/* Checking what is stored. */
#include "api/routes.h"

#include "api/core/list.h"
#include "store/transfer/verify.h"

bool verify_registry(struct call *call, struct error *err)
{
    struct page page;
    if (!list_open(call, NULL, &page, err))
        return false;
    struct verification *verification = SCOPE_NEW(call->scope, struct verification);
    *verification = (struct verification){call->settings, page.after, call->reply};
    return call_await(call, verify_page(call->scope, verification), NULL);
}
