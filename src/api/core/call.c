#include "api/core/call.h"

#include "base/clock.h"
#include "config/formats/document.h"
#include "config/tree.h"
#include "identity/secrets/secrets.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_WAIT_SECONDS = 60
};

static void wake(void *req)
{
    request_wake(req);
}

static void submit(struct request *req)
{
    struct call *call = req->call;
    call->job->wake = wake;
    call->job->waiter = req;
    store_submit(call->service->store, call->job);
}

bool call_await(struct call *call, struct job *job, call_step *then)
{
    call->job = job;
    call->then = then;
    request_suspend(call->request, submit);
    return true;
}

bool call_read_as_sent(struct call *call, struct scope *scope, const struct member *members,
                       json_t **body, struct error *err)
{
    const struct bytes text = buffer_bytes(&call->request->body);
    const char *media_type = request_header(call->request, "Content-Type");
    if (members && text.size == 0)
        *body = scope_json(call->scratch, json_object());
    else if (!document_read(call->scratch, text, document_format_of_media_type(media_type), body,
                            err))
        return false;
    if (members && !members_check(*body, members, NULL, err))
        return false;

    /* Large requests run one at a time, on the heavy thread. So a tree needs to count against the
     * memory budget only if it outlives its step. */
    if (scope != call->scratch && !request_reserve_kept(call->request, tree_cost(*body), err))
        return false;
    scope_json(scope, json_incref(*body));
    return true;
}

struct redactor call_redactor(const struct call *call, struct scope *scope)
{
    return (struct redactor){scope, .all = &call->settings->redactions};
}

bool call_read(struct call *call, struct scope *scope, const struct member *members, json_t **body,
               struct error *err)
{
    struct redactor redactor = call_redactor(call, scope);
    if (!call_read_as_sent(call, scope, members, body, err))
        return false;
    *body = redact_tree(&redactor, *body);
    return true;
}

bool call_read_object(struct call *call, struct scope *scope, json_t **body, struct error *err)
{
    if (call->request->body.size > 0)
        return call_read(call, scope, NULL, body, err);
    *body = scope_json(scope, json_object());
    return true;
}

const struct profile *call_default_profile(const struct call *call)
{
    return catalog_find(call->settings->catalog, "default");
}

const char *call_text(struct call *call, const json_t *object, const char *name)
{
    const struct bytes text = tree_bytes(json_object_get(object, name));
    if (!text.data)
        return NULL;
    struct redactor redactor = call_redactor(call, call->scratch);
    return scope_text(call->scope, secrets_hide_text(call->scratch, call_default_profile(call),
                                                     redact_text(&redactor, text)));
}

const struct id *call_id(struct call *call, const json_t *object, const char *name)
{
    struct id *id = SCOPE_NEW(call->scope, struct id);
    return id_parse(tree_bytes(json_object_get(object, name)), id) ? id : NULL;
}

double call_deadline(double seconds)
{
    return seconds > 0 ? clock_now() + fmin(seconds, MAX_WAIT_SECONDS) : 0;
}

bool call_number(const struct call *call, const char *name, double *number, struct error *err)
{
    const char *text = request_argument(call->request, name);
    if (!text)
        return true;
    char *end;
    *number = strtod(text, &end);
    if (text[strspn(text, "0123456789.eE+-")] || end == text || *end || !isfinite(*number) ||
        *number < 0)
        return error_set(err, ERROR_INPUT, "the query parameter '%s' must be a number, 0 or more",
                         name);
    return true;
}

bool call_flag(const struct call *call, const char *name, bool *flag, struct error *err)
{
    const char *text = request_argument(call->request, name);
    *flag = text && strcmp(text, "true") == 0;
    return !text || *flag || strcmp(text, "false") == 0 ||
           error_set(err, ERROR_INPUT, "the query parameter '%s' must be true or false", name);
}

bool call_doubt_profile(struct call *call, struct error *err)
{
    if (err->code == ERROR_NOT_FOUND) {
        err->code = ERROR_INPUT;
        call->is_stale = call->restarts == 0;
    }
    return false;
}

/* Schedules are judged from what is stored, so a word that decides one must not be hidden. */
static bool redact_experiment(struct call *call, struct scope *scope, struct experiment *experiment,
                              struct error *err)
{
    struct redactor redactor = call_redactor(call, scope);
    const struct node *model = experiment->nodes[STAGE_MODEL];
    const json_t *sent = model ? model->config : NULL;
    for (enum stage stage = 0; stage < STAGE_RUN; stage++)
        if (experiment->nodes[stage])
            redact_node(&redactor, experiment->nodes[stage]);
    return !model || !redactor.has_hit_plain ||
           schedule_is_alike(catalog_find(call->settings->catalog, model->rules), sent,
                             model->config) ||
           error_at(err, PLACE_KEY(NULL, "model"),
                    "its schedule depends on a text that has been redacted");
}

bool call_identify(struct call *call, struct scope *scope, json_t *request, enum rule_report report,
                   struct experiment *experiment, struct error *err)
{
    if (!experiment_identify(scope, call->settings->catalog, request, report, experiment, err))
        return call_doubt_profile(call, err);
    return redact_experiment(call, scope, experiment, err);
}

bool call_is_stale(struct call *call, const char *what, struct error *err)
{
    call->is_stale = true;
    return error_set(err, ERROR_UNAVAILABLE, "this server does not have the latest %s", what);
}

void call_judge(const struct call *call, struct scope *scope, const struct experiment *experiment,
                struct schedule *schedules)
{
    const struct node *model = experiment->nodes[STAGE_MODEL];
    schedule_judge(scope, catalog_find(call->settings->catalog, model->rules), model->config,
                   schedules);
}

bool call_reply_with_row(struct call *call, struct error *err)
{
    (void)err;
    row_write(call->reply, NULL, rows_at(call->rows, 0), "id");
    return true;
}

void call_made(struct call *call, bool is_made)
{
    call->request->status = is_made ? 201 : 200;
}

bool call_blame(struct error *err, const struct place *place)
{
    SCOPE(scope);
    const char *outer = place_pointer(&scope, place);
    snprintf(err->pointer, sizeof err->pointer, "%s",
             scope_format(&scope, "%s%s", outer, err->pointer));
    return error_wrap(err, "%s", outer);
}
