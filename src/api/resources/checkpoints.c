/* Recording a checkpoint, and reporting one gone. */
#include "api/routes.h"

#include "api/core/next.h"
#include "api/core/reference.h"
#include "api/resources/fingerprints.h"
#include "api/resources/results.h"
#include "base/number.h"
#include "config/tree.h"
#include "reuse/reason.h"

#include <math.h>

static bool check_position(struct call *call, const struct checkpoint *checkpoint,
                           struct error *err)
{
    const struct budget budget = checkpoint->budget;
    if (checkpoint->final)
        return true;
    if (isnan(checkpoint->position[UNIT_EPOCHS]) && isnan(checkpoint->position[UNIT_STEPS]))
        return error_at(
            err, PLACE_KEY(NULL, "epoch"),
            "give the completed 'epoch' or 'step' or both, unless the checkpoint is 'final'");
    if (budget.unit != UNIT_NONE && checkpoint->position[budget.unit] > budget.amount)
        return error_at(err, PLACE_KEY(NULL, unit_position_name(budget.unit)),
                        "%s is past the run's budget of %s",
                        number_format(checkpoint->position[budget.unit]).text,
                        budget_text(call->scratch, budget));
    return true;
}

/* Two trainings need not give the same weights, so a nonce keeps their checkpoints apart. */
static void seal(struct call *call, const struct target *run, struct result *result)
{
    const struct id nonce = id_random();
    struct node node = {
        .kind = "checkpoint",
        .rules = "default",
        .config = scope_json(call->scratch, json_pack("{s:s%}", "nonce", id_hex(&nonce).text,
                                                      (size_t)ID_DIGITS / 2)),
        .parents = scope_json(call->scratch, json_pack("{s:s}", "run", id_hex(&run->node).text)),
    };
    /* jansson makes no number of NaN, and then sets nothing. */
    for (enum unit unit = 0; unit < UNIT_NONE; unit++)
        json_object_set_new(node.config, unit_position_name(unit),
                            json_real(result->checkpoint.position[unit]));
    node_seal(call->scope, &node);
    result->checkpoint.id = node.id;
    result->preimage = node.preimage;
}

/* An inquiry brings the model's schedules and checkpoints, by which `from` is checked. */
struct recording {
    struct inquiry inquiry;
    struct result result;
};

static bool record(struct call *call, struct error *err)
{
    (void)err;
    const struct recording *recording = call->state;
    return call_await(call,
                      results_record(call->scope, &recording->inquiry.target, &recording->result,
                                     call->request->author),
                      result_reply_recorded);
}

/*
 * Whether it is still there does not matter now, and whether it is valid is the store's to say. The
 * store also adds its inputs to the record's, so a record that contradicts them serves nobody.
 */
static bool check_from(struct call *call, struct error *err)
{
    struct recording *recording = call->state;
    const struct progress *progress = &recording->inquiry.facts.progress;
    const struct question *question = &recording->inquiry.question;
    const struct place *place = PLACE_KEY(NULL, "from");

    const struct checkpoint *found = progress_find(progress, recording->result.from);
    if (!found)
        return error_at(err, place,
                        "this model has no such checkpoint; a warm start from another model's is a "
                        "new model, with that checkpoint as the parent 'init'");
    for (enum unit unit = 0; unit < UNIT_NONE; unit++)
        if (found->position[unit] > recording->result.checkpoint.position[unit])
            return error_at(err, place, "that checkpoint is at a later %s than this one",
                            unit_position_name(unit));
    struct checkpoint from = *found;
    from.missing = from.invalid = from.pending = false;
    /* It may have been stripped to its weights since the holder was told to resume from it. */
    for (size_t i = 0; i < progress->hold_count; i++)
        from.resumable |= progress->holds[i].from == found &&
                          budget_equal(progress->holds[i].budget, question->budget);
    if (!from.resumable)
        return error_at(err, place,
                        "that checkpoint holds only weights; a warm start from it is a new model, "
                        "with the checkpoint as the parent 'init'");
    if (fit_of(progress->schedules, &from, question) > FIT_RESUME)
        return error_at(err, place, "that checkpoint does not serve this run: %s",
                        reason_for_fit(call->scratch, progress->schedules, &from, question));
    recording->result.fidelity = fidelity_after(progress->schedules, found);
    return record(call, err);
}

bool checkpoint_read(struct call *call, const json_t *body, const struct target *run,
                     struct result *result, struct error *err)
{
    static const struct member members[] = {{"epoch", MEMBER_AMOUNT},
                                            {"step", MEMBER_COUNT},
                                            RESULT_MEMBERS,
                                            {"resumable", MEMBER_BOOLEAN},
                                            {"final", MEMBER_BOOLEAN},
                                            {"from", MEMBER_ID},
                                            {"layout", MEMBER_TEXT},
                                            {"fingerprints", MEMBER_OBJECT},
                                            DECLARATION_MEMBERS,
                                            {"basis", MEMBER_TEXT},
                                            {"budget_use", MEMBER_TEXT},
                                            {"intermediate", MEMBER_BOOLEAN},
                                            {"best", MEMBER_BOOLEAN},
                                            {"resume", MEMBER_TEXT},
                                            {0}};
    json_t *fingerprints;
    if (!members_check(body, members, NULL, err) || !result_read(call, body, result, err) ||
        !fingerprints_read(call, member_get(body, "fingerprints"), PLACE_KEY(NULL, "fingerprints"),
                           &fingerprints, err))
        return false;

    result->fingerprints = fingerprints;
    result->from = call_id(call, body, "from");
    result->checkpoint = (struct checkpoint){
        .budget = run->budget,
        .position = {member_number(body, "epoch", NAN), member_number(body, "step", NAN)},
        .layout = call_text(call, body, "layout"),
        .resumable = member_bool(body, "resumable", true),
        .final = member_bool(body, "final", false),
        .intermediate = member_bool(body, "intermediate", false),
        .best = member_bool(body, "best", false),
        .resume = resume_kind_named(tree_bytes(member_get(body, "resume"))),
    };
    if (member_get(body, "resume") && result->checkpoint.resume == RESUME_UNKNOWN)
        return error_at(err, PLACE_KEY(NULL, "resume"), "must be exact, random or lossy");
    if (!check_position(call, &result->checkpoint, err) ||
        !question_read_declaration(call, body, NULL, &result->checkpoint.declaration, err))
        return false;
    seal(call, run, result);
    return true;
}

bool checkpoints_record(struct call *call, struct error *err)
{
    struct recording *recording = call->state = SCOPE_NEW(call->scope, struct recording);
    struct target *run = &recording->inquiry.target;
    struct result *result = &recording->result;
    json_t *body;
    if (!reference_target(call, run, err) || !call_read_object(call, call->scope, &body, err) ||
        !checkpoint_read(call, body, run, result, err))
        return false;

    recording->inquiry.question =
        (struct question){.any_inputs = true, .lossy = true, .is_recording = true};
    recording->inquiry.reply = check_from;
    recording->inquiry.shortlist.only = result->from;
    return result->from ? inquiry_begin(call, err) : record(call, err);
}

struct report {
    struct inquiry inquiry;
    struct id checkpoint;
};

static bool on_reported(struct call *call, struct error *err)
{
    return row_is_accepted(rows_at(call->rows, 0), err) && inquiry_begin(call, err);
}

static bool on_run_found(struct call *call, struct error *err)
{
    struct report *report = call->state;
    const json_t *changes = scope_json(call->scratch, json_pack("{s:b}", "missing", true));
    return reference_target(call, &report->inquiry.target, err) &&
           call_await(call,
                      results_correct(call->scope, &report->checkpoint, changes, NULL, NULL,
                                      call->request->author),
                      on_reported);
}

bool checkpoints_report_missing(struct call *call, struct error *err)
{
    static const struct member members[] = {
        {"run", MEMBER_TEXT}, {"claim", MEMBER_OBJECT}, QUESTION_MEMBERS, {0}};
    struct report *report = call->state = SCOPE_NEW(call->scope, struct report);
    json_t *body;
    if (!call_read(call, call->scope, members, &body, err) ||
        !inquiry_read_options(call, body, err))
        return false;
    report->checkpoint = call->id;

    struct id own_run;
    row_id(call->found, "parent", &own_run);
    const char *run = member_text(body, "run");
    return reference_find(call, "run",
                          run ? run : scope_text(call->scope, bytes_of(id_hex(&own_run).text)),
                          "/run", on_run_found, err);
}
