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
    MAX_METRIC_NAME = 256,
    MAX_COPIES = 16 /* as in sql/code/085_locations.sql */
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

/* A path may well have `key=...` in it, but a URL's query is where credentials go. An import must
 * take what an older release has stored. */
static bool check_query(struct call *call, const char *uri, struct error *err)
{
    const char *query = uri && strstr(uri, "://") ? strchr(uri, '?') : NULL;
    return !query || call->request->route->handle == import_registry ||
           bytes_are(secrets_hide_text(call->scratch, call_default_profile(call), bytes_of(query)),
                     query) ||
           error_at(err, PLACE_KEY(NULL, "uri"),
                    "carries a credential; give the location without it");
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
    return check_metrics(call, result->metrics, err) && check_query(call, result->uri, err) &&
           question_read_recorded_inputs(call, body, &result->inputs, err) &&
           (!result->uri || location_of(call->scope, call_default_profile(call), result->uri,
                                        PLACE_KEY(NULL, "uri"), &result->location, err));
}

/* For a location that is stored only in its normal form, which for the root directory is empty. */
static bool read_location(struct call *call, const json_t *uri, const struct place *place,
                          const char **location, struct error *err)
{
    return member_check(uri, MEMBER_TEXT, place, err) &&
           location_of(call->scope, call_default_profile(call), json_string_value(uri), place,
                       location, err) &&
           /* Decoding a file: URI may have brought a credential to light. */
           (!**location || location_of(call->scope, call_default_profile(call), *location, place,
                                       location, err)) &&
           ((**location && (*location)[strlen(*location) - 1] != ':') ||
            error_at(err, place, "must be a place below the root"));
}

bool result_read_copies(struct call *call, json_t *object, const char *name, struct error *err)
{
    json_t *copies = member_get(object, name), *uri;
    const struct place *place = PLACE_KEY(NULL, name);
    size_t index;
    if (json_array_size(copies) > MAX_COPIES)
        return error_at(err, place, "may have at most %d items", MAX_COPIES);
    json_array_foreach (copies, index, uri) {
        const char *location;
        if (!read_location(call, uri, PLACE_INDEX(place, index), &location, err))
            return false;
        json_array_set_new(copies, index, json_string(location));
    }
    return true;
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
    static const struct member members[] = {{"resumable", MEMBER_BOOLEAN},
                                            {"layout", MEMBER_TEXT},
                                            {"best", MEMBER_BOOLEAN},
                                            DECLARATION_MEMBERS,
                                            {"budget_use", MEMBER_TEXT},
                                            {"uri", MEMBER_TEXT},
                                            {"missing", MEMBER_BOOLEAN},
                                            {"pinned", MEMBER_BOOLEAN},
                                            {"bytes", MEMBER_COUNT},
                                            {"metrics", MEMBER_OBJECT},
                                            {"claim", MEMBER_ID},
                                            {"add_copies", MEMBER_ARRAY},
                                            {"remove_copies", MEMBER_ARRAY},
                                            {0}};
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
    if (!result_read_copies(call, changes, "add_copies", err) ||
        !result_read_copies(call, changes, "remove_copies", err))
        return false;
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
    if (!row_is_accepted(rows_at(call->rows, 0), err))
        return false;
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

bool results_move(struct call *call, struct error *err)
{
    static const struct member members[] = {{"from", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"to", MEMBER_TEXT | MEMBER_REQUIRED},
                                            {"copy", MEMBER_BOOLEAN},
                                            {0}};
    const char *from, *to;
    json_t *body;
    if (!call_read(call, call->scratch, members, &body, err) ||
        !read_location(call, member_get(body, "from"), PLACE_KEY(NULL, "from"), &from, err) ||
        !read_location(call, member_get(body, "to"), PLACE_KEY(NULL, "to"), &to, err))
        return false;
    /* Otherwise a retry would move the records a second time. */
    if (location_lies_in(from, to) || location_lies_in(to, from))
        return error_at(err, PLACE_KEY(NULL, "to"),
                        "neither directory may lie in the other; go by way of a third name");
    return call_await(call,
                      results_follow(call->scope, from, to, member_bool(body, "copy", false),
                                     call->request->author),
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

static bool list_results(struct call *call, const struct id *subject, const struct id *node,
                         struct error *err)
{
    struct page page;
    bool newest_first;
    return list_read_order(call, &newest_first, err) && list_open(call, write_result, &page, err) &&
           call_await(call, results_list(call->scope, subject, node, newest_first, page),
                      list_reply);
}

bool results_list_of_model(struct call *call, struct error *err)
{
    return list_results(call, &call->id, NULL, err);
}

bool results_list_of_node(struct call *call, struct error *err)
{
    struct target target;
    const bool wants_outputs = strcmp(call->request->route->names, "node") == 0;
    return (wants_outputs ? find_stage : reference_target)(call, &target, err) &&
           list_results(call, &target.subject, &target.node, err);
}

bool results_list_curve(struct call *call, struct error *err)
{
    struct page page;
    return list_open(call, list_write_row, &page, err) &&
           call_await(call, results_curve(call->scope, &call->id, page), list_reply);
}
