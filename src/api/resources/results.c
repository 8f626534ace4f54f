#include "api/resources/results.h"

#include "api/core/list.h"
#include "api/core/question.h"
#include "api/core/reference.h"
#include "api/routes.h"
#include "config/tree.h"
#include "identity/secrets/secrets.h"
#include "reuse/location.h"

#include <math.h>

enum {
    MAX_METRICS = 1000,
    MAX_METRIC_NAME = 256
};

/* An integer too long for a double, and what is not finite, have become strings. */
static bool is_number(const json_t *value)
{
    struct bytes text = tree_bytes(value);
    if (!text.data)
        return json_is_number(value);
    if (bytes_are(text, "NaN"))
        return true;
    bytes_skip(&text, "-");
    return bytes_are(text, "Infinity") ||
           (text.size > 15 && text.size <= 309 && strspn(text.data, "0123456789") == text.size);
}

static bool check_metrics(struct call *call, const json_t *metrics, struct error *err)
{
    const struct place *place = PLACE_KEY(NULL, "metrics");
    if (json_object_size(metrics) > MAX_METRICS)
        return error_at(err, place, "may have at most %d members", MAX_METRICS);

    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)metrics, name, value) {
        if (strlen(name) > MAX_METRIC_NAME)
            return error_at(err, place, "a metric's name may have at most %d bytes",
                            MAX_METRIC_NAME);
        if (!bytes_are(secrets_mask_text(call->scratch, call_default_profile(call), bytes_of(name)),
                       name))
            return error_at(err, place, "a metric's name carries a credential");
        if (!is_number(value))
            return error_at(err, PLACE_KEY(place, name), "must be a number, but is %s",
                            tree_type_name(value));
    }
    return true;
}

bool result_read(struct call *call, const json_t *body, struct result *result, struct error *err)
{
    *result = (struct result){
        .checkpoint = {.position = {NAN, NAN}},
        .uri = member_text(body, "uri"),
        .claim = call_id(call, body, "claim"),
        .digest = call_text(call, body, "digest"),
        .bytes = member_number(body, "bytes", NAN),
        .metrics = member_get(body, "metrics"),
    };
    return check_metrics(call, result->metrics, err) &&
           question_read_recorded_inputs(call, body, &result->inputs, err) &&
           (!result->uri || location_of(call->scope, call_default_profile(call), result->uri,
                                        PLACE_KEY(NULL, "uri"), &result->location, err));
}

static bool reply_with_result(struct call *call, struct error *err)
{
    (void)err;
    result_row_write(call->reply, NULL, rows_at(call->rows, 0));
    return true;
}

static bool reply_unless_refused(struct call *call, struct error *err)
{
    return row_is_accepted(rows_at(call->rows, 0), err) && reply_with_result(call, err);
}

bool result_reply_recorded(struct call *call, struct error *err)
{
    call_made(call, row_bool(rows_at(call->rows, 0), "made"));
    return reply_unless_refused(call, err);
}

static bool find_stage(struct call *call, struct target *target, struct error *err)
{
    return reference_target(call, target, err) &&
           (target->is_stage ||
            error_set(err, ERROR_INPUT,
                      "a run has checkpoints, not outputs; see /v1/runs/{id}/checkpoints"));
}

bool output_read(struct call *call, const json_t *body, const struct target *stage,
                 struct result *result, struct error *err)
{
    static const struct member members[] = {RESULT_MEMBERS, {0}};
    if (!members_check(body, members, NULL, err) || !result_read(call, body, result, err))
        return false;
    result->checkpoint.id = id_random();
    result->checkpoint.budget = stage->budget;
    result->checkpoint.final = true;
    return true;
}

bool outputs_record(struct call *call, struct error *err)
{
    struct target *target = SCOPE_NEW(call->scope, struct target);
    struct result result;
    json_t *body;
    if (!find_stage(call, target, err) || !call_read_object(call, call->scratch, &body, err) ||
        !output_read(call, body, target, &result, err))
        return false;
    return call_await(call, results_record(call->scope, target, &result, call->request->author),
                      result_reply_recorded);
}

bool results_show(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, results_get(call->scope, &call->id), reply_with_result);
}

bool correction_read(struct call *call, const json_t *body, bool is_output, struct result *result,
                     json_t *changes, struct error *err)
{
    static const struct member members[] = {
        {"resumable", MEMBER_BOOLEAN}, {"layout", MEMBER_TEXT},     {"best", MEMBER_BOOLEAN},
        DECLARATION_MEMBERS,           {"budget_use", MEMBER_TEXT}, {"uri", MEMBER_TEXT},
        {"missing", MEMBER_BOOLEAN},   {"pinned", MEMBER_BOOLEAN},  {"bytes", MEMBER_COUNT},
        {"metrics", MEMBER_OBJECT},    {"claim", MEMBER_ID},        {0}};
    const struct member *output_members = members + 6; /* from `uri` on */
    struct declaration declaration;
    if (!members_check(body, is_output ? output_members : members, NULL, err) ||
        !question_read_declaration(call, body, NULL, &declaration, err) ||
        !result_read(call, body, result, err))
        return false;

    for (const struct member *member = members; member->name; member++)
        json_object_set(changes, member->name, member_get(body, member->name));
    json_object_set_new(changes, "layout", json_string(call_text(call, body, "layout")));
    json_object_del(changes, "claim");
    if (json_object_get(body, "budget_free")) /* where null withdraws what was said */
        declaration_put(&declaration, changes);
    return true;
}

bool results_patch(struct call *call, struct error *err)
{
    const bool is_output = strcmp(call->request->route->names, "output") == 0;
    struct result result;
    json_t *body, *changes = scope_json(call->scratch, json_object());
    if (!call_read_object(call, call->scratch, &body, err) ||
        !correction_read(call, body, is_output, &result, changes, err))
        return false;
    return call_await(call,
                      results_correct(call->scope, &call->id, changes, result.location,
                                      result.claim, call->request->author),
                      reply_unless_refused);
}

static bool reply_with_count(struct call *call, struct error *err)
{
    (void)err;
    row_write(call->reply, NULL, rows_at(call->rows, 0), "count");
    return true;
}

static bool confirm_model(struct call *call, const json_t *body, struct error *err)
{
    if (member_bool(body, "withheld", false) || json_object_size(body) > 1)
        return error_at(err, PLACE_KEY(NULL, "withheld"), "must be false, and be sent by itself");
    return call_await(call, results_confirm_model(call->scope, &call->id, call->request->author),
                      reply_with_count);
}

bool results_patch_model(struct call *call, struct error *err)
{
    static const struct member members[] = {
        DECLARATION_MEMBERS, {"budget_use", MEMBER_TEXT}, {"withheld", MEMBER_BOOLEAN}, {0}};
    struct declaration declaration;
    json_t *body;
    if (!call_read(call, call->scratch, members, &body, err) ||
        !question_read_declaration(call, body, NULL, &declaration, err))
        return false;
    if (member_get(body, "withheld"))
        return confirm_model(call, body, err);
    if (!json_object_get(body, "budget_free"))
        return error_at(err, PLACE_KEY(NULL, "budget_free"), "must be true, false or null");
    return call_await(
        call, results_correct_model(call->scope, &call->id, &declaration, call->request->author),
        reply_with_count);
}

/* The store leaves out the inputs that would make the page too large, and the page ends there. */
static bool write_result(struct buffer *out, struct row row)
{
    if (row_text(row, "input_set") && !row_text(row, "inputs"))
        return false;
    result_row_write(out, NULL, row);
    return true;
}

bool results_list_of_model(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, write_result, &page, err) &&
           call_await(call, results_list(call->scope, &call->id, NULL, page), list_reply);
}

bool results_list_of_node(struct call *call, struct error *err)
{
    struct target target;
    struct page page;
    const bool wants_outputs = strcmp(call->request->route->names, "node") == 0;
    return (wants_outputs ? find_stage : reference_target)(call, &target, err) &&
           list_open(call, write_result, &page, err) &&
           call_await(call, results_list(call->scope, &target.subject, &target.node, page),
                      list_reply);
}
