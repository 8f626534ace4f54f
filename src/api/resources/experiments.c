/* The main job: configs in, and IDs and the right checkpoint out. */
#include "api/routes.h"

#include "api/core/next.h"
#include "api/core/peers.h"
#include "api/core/register.h"
#include "compat/fingerprint.h"
#include "config/canonical.h"

#include <math.h>
#include <stdlib.h>

static bool read_request(struct call *call, json_t **body, struct error *err)
{
    inquiry_new(call);
    return call_read_as_sent(call, call->scratch, NULL, body, err) &&
           inquiry_take_options(call, *body, err);
}

bool experiments_identify(struct call *call, struct error *err)
{
    struct experiment experiment;
    json_t *body;
    json_t *labels;
    if (!read_request(call, &body, err) ||
        !fingerprint_labels(call->scratch, call->settings->catalog, body, &labels, err) ||
        !call_identify(call, call->scratch, body, REPORT_TAKINGS, &experiment, err))
        return false;
    write_object(call->reply, NULL);
    experiment_write(call->reply, &experiment);
    /* A launcher needs these to tell which of a program's values were left out of the ID. */
    write_array(call->reply, "taken");
    buffer_add_bytes(call->reply, buffer_bytes(experiment.takings));
    write_array_end(call->reply);
    write_object_end(call->reply);
    return true;
}

static bool reply(struct call *call, struct error *err)
{
    (void)err;
    const struct inquiry *inquiry = call->state;
    struct buffer *out = call->reply;

    write_object(out, "names");
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const struct bytes names = facts_about(&inquiry->sheet, &inquiry->stages[stage]).names;
        if (names.data)
            write_raw(out, stage_name(stage), names);
    }
    write_object_end(out);

    write_object(out, "outputs");
    for (enum stage stage = STAGE_PREPROCESSED; stage <= STAGE_ENCODED; stage++) {
        const struct facts facts = facts_about(&inquiry->sheet, &inquiry->stages[stage]);
        output_write(out, stage_name(stage), &facts, inquiry->question.inputs, NULL);
    }
    write_object_end(out);

    if (inquiry->has_schedules && !inquiry->is_staged)
        inquiry_write(call, "next");
    else
        write_null(out, "next");
    write_object_end(out);
    return true;
}

static bool on_registered(struct call *call, struct error *err)
{
    struct inquiry *inquiry = call->state;
    if (!register_finish(call, inquiry->reading, &inquiry->sheet, err))
        return false;
    if (inquiry->has_schedules)
        return inquiry_decide(call, err);
    facts_compare_inputs(call->scope, &inquiry->sheet, inquiry->question.inputs);
    return reply(call, err);
}

bool experiments_register(struct call *call, struct error *err)
{
    struct experiment experiment;
    json_t *body;
    json_t *labels;
    if (!read_request(call, &body, err) ||
        !register_identify(call, call->scratch, body, &experiment, &labels, err))
        return false;
    write_object(call->reply, NULL);
    experiment_write(call->reply, &experiment);
    if (labels)
        write_tree(call->reply, "fingerprints", labels);

    struct inquiry *inquiry = call->state;
    inquiry->reply = reply;
    inquiry->wants_stages = inquiry->is_launcher = true;
    if (experiment.nodes[STAGE_MODEL])
        inquiry_set_experiment(call, &experiment);
    else if (inquiry->question.holder)
        return error_at(
            err, PLACE_KEY(NULL, "claim"),
            "without a model there is no run to claim; POST /v1/nodes/{id}/claims claims a stage");
    if (call->lacks_parent_keys)
        return peers_learn_parent_keys(call);

    struct registration registration = register_begin(call);
    struct registration data = registration_for_data(&registration, &experiment);
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        if (!experiment.nodes[stage])
            continue;
        register_stage(stage < STAGE_MODEL ? &data : &registration, &experiment, stage,
                       inquiry->schedules, labels, NULL);
        inquiry->stages[stage] = experiment.nodes[stage]->id;
    }
    if (inquiry->has_schedules)
        registration_add_key(&registration, &inquiry->target.subject, &inquiry->key);
    inquiry_ask(inquiry, registration.job);
    registration.job->order = &inquiry->target.node;
    return call_await(call, registration.job, on_registered);
}

bool experiments_resume(struct call *call, struct error *err)
{
    struct inquiry *inquiry = inquiry_new(call);
    struct budget *budget = &inquiry->target.budget;
    *budget = (struct budget){UNIT_NONE, 0};
    for (enum unit unit = 0; unit < UNIT_NONE; unit++) {
        double amount = NAN;
        if (!call_number(call, unit_name(unit), &amount, err) || amount == 0)
            return error_set(err, ERROR_INPUT, "'%s' must be a number above 0", unit_name(unit));
        if (!isnan(amount) && budget->unit != UNIT_NONE)
            return error_set(err, ERROR_INPUT, "give either 'epochs' or 'steps', and not both");
        if (!isnan(amount))
            *budget = (struct budget){unit, amount};
    }

    double wait = 0;
    const char *inputs = request_argument(call->request, "inputs");
    if (inputs && strcmp(inputs, "any") != 0)
        return error_set(
            err, ERROR_INPUT,
            "'inputs' can only be 'any' here; give digests to POST /v1/nodes/{id}/next");
    if (!call_number(call, "wait", &wait, err) ||
        !call_flag(call, "exact", &inquiry->question.exact, err) ||
        !call_flag(call, "lossy", &inquiry->question.lossy, err))
        return false;
    inquiry->question.any_inputs = inputs != NULL;
    inquiry->deadline = call_deadline(wait);
    inquiry->target.subject = call->id;
    inquiry->question.layout = request_argument(call->request, "layout");
    return inquiry_begin(call, err);
}

/* Not the canonical form, in which 1.0 is 1: the result is to be sent back in a request. */
bool experiments_parse(struct call *call, struct error *err)
{
    json_t *body;
    if (!call_read_as_sent(call, call->scratch, NULL, &body, err))
        return false;
    buffer_add(call->reply, scope_dump(call->scratch, body, JSON_COMPACT | JSON_ENCODE_ANY));
    return true;
}
