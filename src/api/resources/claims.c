/* Claims: who is making what, and how each attempt ended. */
#include "api/routes.h"

#include "api/core/list.h"
#include "api/core/next.h"
#include "api/core/reference.h"
#include "base/clock.h"

#include <math.h>

bool claims_create(struct call *call, struct error *err)
{
    static const struct member members[] = {
        CLAIM_MEMBERS, {"wait", MEMBER_AMOUNT}, QUESTION_MEMBERS, {0}};
    struct inquiry *inquiry = inquiry_new(call);
    json_t *body;
    inquiry->is_launcher = true;
    return reference_target(call, &inquiry->target, err) &&
           call_read(call, call->scratch, members, &body, err) &&
           inquiry_read_options(call, body, err) && inquiry_read_claim(call, body, NULL, err) &&
           inquiry_begin(call, err);
}

/* The run that is meant need not be stored. */
static bool read_run_of_model(struct call *call, const json_t *body, struct target *run,
                              struct error *err)
{
    *run = (struct target){.subject = call->id, .budget = budget_of_config(body)};
    if (member_get(body, "epochs") && member_get(body, "steps"))
        return error_set(err, ERROR_INPUT, "give either 'epochs' or 'steps', and not both");
    return run->budget.unit == UNIT_NONE || run->budget.amount > 0 ||
           error_at(err, PLACE_KEY(NULL, unit_name(run->budget.unit)), "must be above 0");
}

bool claims_foresee(struct call *call, struct error *err)
{
    static const struct member members[] = {{"epochs", MEMBER_AMOUNT},
                                            {"steps", MEMBER_AMOUNT},
                                            {"wait", MEMBER_AMOUNT},
                                            QUESTION_MEMBERS,
                                            {0}};
    const struct member *without_budget = members + 2;
    const bool is_model = strcmp(row_text(call->found, "kind"), "model") == 0;
    struct inquiry *inquiry = inquiry_new(call);
    json_t *body;
    return call_read(call, call->scratch, is_model ? members : without_budget, &body, err) &&
           (is_model ? read_run_of_model(call, body, &inquiry->target, err)
                     : reference_target(call, &inquiry->target, err)) &&
           inquiry_read_options(call, body, err) && inquiry_begin(call, err);
}

static bool on_updated(struct call *call, struct error *err)
{
    if (call->rows.count == 0)
        return reference_is_unknown(call, err);
    return row_is_accepted(rows_at(call->rows, 0), err) && call_reply_with_row(call, err);
}

static bool update_claim(struct call *call, const json_t *body, struct claim_update update,
                         struct error *err)
{
    return question_read_recorded_inputs(call, body, &update.inputs, err) &&
           call_await(call, claims_update(call->scope, &call->id, &update, call->request->author),
                      on_updated);
}

bool claims_heartbeat(struct call *call, struct error *err)
{
    static const struct member members[] = {
        {"ttl", MEMBER_NUMBER}, {"inputs", MEMBER_OBJECT}, {"as_of", MEMBER_TEXT}, {0}};
    json_t *body;
    if (!call_read(call, call->scratch, members, &body, err))
        return false;
    struct timespec as_of = {0};
    if (member_text(body, "as_of") && !clock_parse(member_text(body, "as_of"), &as_of))
        return error_at(err, PLACE_KEY(NULL, "as_of"),
                        "must be the claim's `expires`, as an earlier reply gave it");
    const struct claim_update update = {.ttl = member_number(body, "ttl", NAN),
                                        .as_of =
                                            (double)as_of.tv_sec + (double)as_of.tv_nsec / 1e9};
    return claim_check_ttl(update.ttl, NULL, err) && update_claim(call, body, update, err);
}

bool claim_read_end(struct call *call, const json_t *body, struct claim_update *update,
                    struct error *err)
{
    static const struct member members[] = {
        {"outcome", MEMBER_TEXT}, {"detail", MEMBER_TEXT}, {"inputs", MEMBER_OBJECT}, {0}};
    if (!members_check(body, members, NULL, err))
        return false;

    const char *outcome = member_text(body, "outcome");
    if (outcome && strcmp(outcome, "finished") != 0 && strcmp(outcome, "stopped_early") != 0 &&
        strcmp(outcome, "failed") != 0)
        return error_at(err, PLACE_KEY(NULL, "outcome"),
                        "must be finished, stopped_early or failed");
    *update = (struct claim_update){true, NAN, outcome, .detail = call_text(call, body, "detail")};
    return true;
}

bool claims_finish(struct call *call, struct error *err)
{
    struct claim_update update;
    json_t *body;
    return call_read_object(call, call->scratch, &body, err) &&
           claim_read_end(call, body, &update, err) && update_claim(call, body, update, err);
}

bool claims_show(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, claims_get(call->scope, &call->id), call_reply_with_row);
}

static bool read_state(const struct call *call, const char **state, struct error *err)
{
    static const char *const states[] = {"running", "expired",    "finished",   "stopped_early",
                                         "failed",  "taken_over", "invalidated"};
    bool only_live;
    if (!call_flag(call, "live", &only_live, err))
        return false;
    *state = request_argument(call->request, "state");
    if (!*state) {
        *state = only_live ? "running" : NULL;
        return true;
    }
    if (only_live)
        return error_set(err, ERROR_INPUT, "give either 'live' or 'state', and not both");
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        if (strcmp(*state, states[i]) == 0)
            return true;
    return error_set(err, ERROR_INPUT,
                     "'state' must be running, expired, finished, stopped_early, failed, "
                     "taken_over or invalidated");
}

static bool list_claims(struct call *call, const struct id *subject, const struct id *node,
                        struct error *err)
{
    struct page page;
    struct claim_filter filter = {.subject = subject, .node = node};
    return read_state(call, &filter.state, err) &&
           list_read_order(call, &filter.newest_first, err) &&
           list_open(call, list_write_row, &page, err) &&
           call_await(call, claims_list(call->scope, &filter, page), list_reply);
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
