/* Claims: who is making what, and how each attempt ended. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/next.h"
#include "api/core/reference.h"

#include <math.h>

bool claims_create(struct call *call, struct error *err)
{
    static const struct member members[] = {{"holder", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"ttl", MEMBER_NUMBER},
                                            {"wait", MEMBER_AMOUNT},
                                            {"layout", MEMBER_TEXT},
                                            {0}};
    struct inquiry *inquiry = inquiry_new(call);
    json_t *body;
    if (!reference_target(call, &inquiry->target, err) ||
        !call_read(call, call->scratch, members, &body, err))
        return false;

    inquiry->is_launcher = true;
    inquiry_read_options(call, body);
    json_object_del(body, "wait");
    json_object_del(body, "layout");
    return inquiry_read_claim(call, body, NULL, err) && inquiry_begin(call, err);
}

static bool on_updated(struct call *call, struct error *err)
{
    if (call->rows.count == 0)
        return reference_is_unknown(call, err);
    return row_is_accepted(rows_at(call->rows, 0), err) && call_reply_with_row(call, err);
}

bool claims_heartbeat(struct call *call, struct error *err)
{
    static const struct member members[] = {{"ttl", MEMBER_NUMBER}, {0}};
    json_t *body;
    if (!call_read(call, call->scratch, members, &body, err))
        return false;
    const double ttl = member_number(body, "ttl", NAN);
    return claim_check_ttl(ttl, NULL, err) &&
           call_await(call, claims_extend(call->scope, &call->id, ttl), on_updated);
}

bool claims_finish(struct call *call, struct error *err)
{
    static const struct member members[] = {
        {"outcome", MEMBER_TEXT | MEMBER_REQUIRED}, {"detail", MEMBER_TEXT}, {0}};
    json_t *body;
    if (!call_read(call, call->scratch, members, &body, err))
        return false;

    const char *outcome = member_text(body, "outcome");
    if (strcmp(outcome, "finished") != 0 && strcmp(outcome, "stopped_early") != 0 &&
        strcmp(outcome, "failed") != 0)
        return error_at(err, PLACE_KEY(NULL, "outcome"),
                        "must be finished, stopped_early or failed");
    return call_await(call,
                      claims_end(call->scope, &call->id, outcome, call_text(call, body, "detail"),
                                 call->request->author),
                      on_updated);
}

bool claims_show(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, claims_get(call->scope, &call->id), call_reply_with_row);
}

static bool list_claims(struct call *call, const struct id *subject, const struct id *node,
                        struct error *err)
{
    struct page page;
    bool only_live;
    return call_flag(call, "live", &only_live, err) &&
           list_open(call, list_write_row, &page, err) &&
           call_await(call, claims_list(call->scope, subject, node, only_live, page), list_reply);
}

static bool list_claims_of_node(struct call *call, struct error *err)
{
    struct target target;
    if (strcmp(row_text(call->found, "kind"), "model") == 0)
        return list_claims(call, &call->id, NULL, err);
    return reference_target(call, &target, err) &&
           list_claims(call, &target.subject, &target.node, err);
}

bool claims_search(struct call *call, struct error *err)
{
    const char *node = request_argument(call->request, "node");
    return node ? reference_find(call, "node", node, NULL, list_claims_of_node, err)
                : list_claims(call, NULL, NULL, err);
}
