#include "api/core/next.h"

#include "api/core/peers.h"
#include "api/core/reference.h"
#include "base/clock.h"
#include "config/canonical.h"
#include "reuse/keys/grounds.h"
#include "reuse/reason.h"
#include "store/queries/joining.h"
#include "store/queries/results.h"

#include <ctype.h>
#include <math.h>

enum {
    DEFAULT_TTL = 60,
    MAX_TTL = 7 * 24 * 3600
};

static bool reply(struct call *call, struct error *err)
{
    const struct inquiry *inquiry = call->state;
    if (inquiry->reply)
        return inquiry->reply(call, err);
    call_made(call, inquiry->claim);
    inquiry_write(call, NULL);
    return true;
}

/* How much of the budget a launcher is spared, or NAN if that is not known. */
static double saving_of(const struct inquiry *inquiry)
{
    return inquiry->target.budget.amount - inquiry->verdict.remaining;
}

static bool is_reuse(const struct inquiry *inquiry)
{
    return inquiry->is_launcher && !inquiry->target.is_stage && inquiry->verdict.checkpoint &&
           inquiry->verdict.action != ACTION_WAIT;
}

/* For a verdict without a claim. Taking one counts the reuse in the same trip. */
static bool conclude(struct call *call, struct error *err)
{
    const struct inquiry *inquiry = call->state;
    const struct facts run = facts_about(&inquiry->sheet, &inquiry->target.node);
    if (!is_reuse(inquiry) || (run.is_reused && !(saving_of(inquiry) > run.saved)))
        return reply(call, err);
    return call_await(call, results_count_reuse(call->scope, &inquiry->target, saving_of(inquiry)),
                      reply);
}

struct inquiry *inquiry_new(struct call *call)
{
    return call->state = SCOPE_NEW(call->scope, struct inquiry);
}

void inquiry_set_experiment(struct call *call, const struct experiment *experiment)
{
    struct inquiry *inquiry = call->state;
    inquiry->target =
        (struct target){experiment->nodes[STAGE_RUN]->id, experiment->nodes[STAGE_MODEL]->id,
                        experiment->budget, .is_stage = false};
    inquiry->has_schedules = true;
    call_judge(call, call->scope, experiment, inquiry->schedules);
    inquiry->key = peers_key_of_experiment(call, experiment);
}

bool claim_check_ttl(double ttl, const struct place *place, struct error *err)
{
    if (ttl <= 0 || ttl > MAX_TTL)
        return error_at(err, PLACE_KEY(place, "ttl"), "must be above 0 and at most %d seconds",
                        MAX_TTL);
    return true;
}

bool inquiry_read_claim(struct call *call, const json_t *claim, const struct place *place,
                        struct error *err)
{
    struct inquiry *inquiry = call->state;
    inquiry->question.holder = call_text(call, claim, "holder");
    inquiry->question.author = call->request->author;
    inquiry->ttl = member_number(claim, "ttl", DEFAULT_TTL);
    return claim_check_ttl(inquiry->ttl, place, err) &&
           question_read_declaration(call, claim, place, &inquiry->declaration, err);
}

bool inquiry_read_options(struct call *call, const json_t *body, struct error *err)
{
    static const struct member claim_members[] = {
        CLAIM_MEMBERS, {"unless_staged", MEMBER_BOOLEAN}, {0}};
    struct inquiry *inquiry = call->state;
    const json_t *claim = member_get(body, "claim");
    const struct place *place = PLACE_KEY(NULL, "claim");
    inquiry->unless_staged = member_bool(claim, "unless_staged", false);
    inquiry->deadline = call_deadline(member_number(body, "wait", 0));
    return question_read(call, body, &inquiry->question, err) &&
           (!claim || (members_check(claim, claim_members, place, err) &&
                       inquiry_read_claim(call, claim, place, err)));
}

bool inquiry_take_options(struct call *call, json_t *body, struct error *err)
{
    static const struct member members[] = {
        {"claim", MEMBER_OBJECT}, {"wait", MEMBER_AMOUNT}, QUESTION_MEMBERS, {0}};
    json_t *options = scope_json(call->scratch, json_object());
    for (const struct member *member = members; member->name; member++)
        if (json_object_set(options, member->name, json_object_get(body, member->name)) == 0)
            json_object_del(body, member->name);
    return json_object_size(options) == 0 ||
           (members_check(options, members, NULL, err) && inquiry_read_options(call, options, err));
}

static void close_reading(void *scope)
{
    scope_close(scope);
}

/* A launcher may wait for long, and be woken often. It keeps no facts meanwhile. */
static void forget_facts(struct inquiry *inquiry)
{
    if (inquiry->reading)
        scope_close(inquiry->reading);
    inquiry->checks = NULL;
}

void inquiry_ask(struct inquiry *inquiry, struct job *job)
{
    static const unsigned of_stages[STAGE_COUNT] = {
        [STAGE_CORPUS] = FACTS_NAMES,
        [STAGE_PREPROCESSED] = FACTS_NAMES | FACTS_RESULTS | FACTS_INPUTS,
        [STAGE_ENCODED] = FACTS_NAMES | FACTS_RESULTS | FACTS_INPUTS,
        [STAGE_RUN] = FACTS_NAMES | FACTS_SAVED};
    const bool needs_version = inquiry->question.holder || inquiry->deadline > 0;
    if (!inquiry->reading)
        inquiry->reading =
            scope_adopt(job->scope, SCOPE_NEW(job->scope, struct scope), close_reading);
    job->rows_scope = inquiry->reading;
    const char *focus =
        inquiry->target.is_stage
            ? NULL
            : shortlist_focus(inquiry->reading, &inquiry->shortlist, inquiry->target.budget);
    facts_ask_with_peers(job, &inquiry->target.subject,
                         inquiry->has_schedules ? &inquiry->key : NULL,
                         FACTS_INPUTS | (needs_version ? FACTS_STATE_VERSION : 0U) |
                             (inquiry->wants_stages ? FACTS_NAMES : 0U),
                         focus);
    for (enum stage stage = 0; inquiry->wants_stages && stage < STAGE_COUNT; stage++) {
        if (inquiry->unless_staged && of_stages[stage] & FACTS_RESULTS)
            facts_ask_with_peers(job, &inquiry->stages[stage], NULL, of_stages[stage], NULL);
        else if (of_stages[stage])
            facts_ask(stage < STAGE_MODEL ? job_common(job) : job, &inquiry->stages[stage],
                      of_stages[stage]);
    }
}

static bool on_facts(struct call *call, struct error *err)
{
    struct inquiry *inquiry = call->state;
    return facts_read(inquiry->reading, call->rows, &inquiry->sheet, err) &&
           inquiry_decide(call, err);
}

bool inquiry_begin(struct call *call, struct error *err)
{
    (void)err;
    struct inquiry *inquiry = call->state;
    forget_facts(inquiry);
    struct job *job = facts_job(call->scope);
    if (inquiry->shortlist.is_long)
        job->pool = POOL_LONG;
    inquiry_ask(inquiry, job);
    return call_await(call, job, on_facts);
}

/* A stale refusal means that somebody else has acted, so asking again makes progress. */
static bool on_claim(struct call *call, struct error *err)
{
    struct inquiry *inquiry = call->state;
    struct row *claim = SCOPE_NEW(call->scope, struct row);
    *claim = rows_at(call->rows, 0);
    if (!row_is_accepted(*claim, err))
        return err->code == ERROR_UNAVAILABLE && inquiry_begin(call, err);
    inquiry->claim = claim;
    return reply(call, err);
}

static bool act(struct call *call, struct error *err)
{
    struct inquiry *inquiry = call->state;
    const struct facts *facts = &inquiry->facts;
    inquiry->question.budget = inquiry->target.budget;
    if (inquiry->target.is_stage)
        verdict_ask_of_stage(&facts->progress, &inquiry->question);
    inquiry->verdict = verdict_decide(&facts->progress, &inquiry->question);
    const struct verdict *verdict = &inquiry->verdict;
    if (shortlist_extend(call->scope, &inquiry->shortlist, &inquiry->sheet, facts,
                         &inquiry->question, verdict))
        return inquiry_begin(call, err);

    if (inquiry->sheet.input_set_count > 0 || facts->is_joined) {
        inquiry->checks = scope_json(inquiry->reading, json_object());
        verdict_add_checks(&facts->progress, &inquiry->question, verdict, inquiry->checks);
    }
    if (inquiry->question.inputs && json_object_size(inquiry->checks) > 0)
        return reply(call, err);

    if (verdict->action == ACTION_WAIT && clock_now() < inquiry->deadline &&
        !call->service->is_stopping) {
        struct job *watch = job_watch(call->scope, &inquiry->target.subject, facts->state_version,
                                      inquiry->deadline);
        forget_facts(inquiry);
        return call_await(call, watch, inquiry_begin);
    }
    if (!inquiry->question.holder || verdict->action == ACTION_WAIT ||
        verdict->action == ACTION_DONE)
        return conclude(call, err);

    const struct claim_terms terms = {inquiry->question.holder,
                                      inquiry->ttl,
                                      inquiry->declaration,
                                      inquiry->question.inputs != NULL,
                                      verdict->fidelity,
                                      verdict->checkpoint ? verdict->checkpoint->inputs : NULL,
                                      call->settings->equivalences.revision,
                                      is_reuse(inquiry),
                                      saving_of(inquiry)};
    const struct id *from = verdict->checkpoint ? &verdict->checkpoint->id : NULL;
    return call_await(call,
                      claims_take(call->scope, &inquiry->target, terms, from, facts->state_version,
                                  call->request->author),
                      on_claim);
}

static bool join_and_act(struct call *call, struct error *err)
{
    struct inquiry *inquiry = call->state;
    struct joining joining = joining_new(inquiry->reading, &inquiry->sheet,
                                         &call->settings->equivalences, &inquiry->question);
    const struct asker asker = {&inquiry->target.subject,
                                inquiry->has_schedules ? &inquiry->key : NULL,
                                inquiry->has_schedules ? inquiry->schedules : NULL,
                                inquiry->declaration, inquiry->target.budget};
    inquiry->facts = joining_facts(&joining, &asker);
    return act(call, err);
}

static bool has_staging(const struct inquiry *inquiry)
{
    for (enum stage stage = STAGE_PREPROCESSED; stage <= STAGE_ENCODED; stage++) {
        const struct facts facts = facts_about(&inquiry->sheet, &inquiry->stages[stage]);
        if (facts.progress.checkpoint_count > 0 || facts.progress.hold_count > 0)
            return true;
    }
    return false;
}

bool inquiry_decide(struct call *call, struct error *err)
{
    struct inquiry *inquiry = call->state;
    const struct id *subject = &inquiry->target.subject;
    facts_compare_inputs(inquiry->reading, &inquiry->sheet, inquiry->question.inputs);
    inquiry->is_staged = inquiry->wants_stages && inquiry->unless_staged && has_staging(inquiry);
    if (inquiry->is_staged)
        return reply(call, err);
    if (inquiry->has_schedules)
        facts_give_schedules(&inquiry->sheet, subject, inquiry->schedules);
    else if (!inquiry->target.is_stage && !facts_about(&inquiry->sheet, subject).rules)
        return reference_is_unknown(call, err);
    return peers_prepare(call, &inquiry->sheet, join_and_act, err);
}

/* Only what is offered is written with its inputs, which may be many. */
static void write_offer(struct buffer *out, const char *key, const struct facts *facts,
                        const struct checkpoint *checkpoint)
{
    if (checkpoint)
        result_row_write_with(out, key, facts_row(facts, checkpoint),
                              checkpoint->inputs ? checkpoint->inputs->text : (struct bytes){0});
    else
        write_null(out, key);
}

void output_write(struct buffer *out, const char *key, const struct facts *facts,
                  const json_t *inputs, json_t *checks)
{
    struct question question = {{UNIT_NONE, 0}, .inputs = inputs};
    verdict_ask_of_stage(&facts->progress, &question);
    const struct verdict verdict = verdict_decide(&facts->progress, &question);
    write_offer(out, key, facts, verdict.checkpoint);
    if (checks)
        verdict_add_checks(&facts->progress, &question, &verdict, checks);
}

void reason_write(struct call *call, const char *key, const char *reason)
{
    char *line = reason ? scope_text(call->scratch, bytes_of(reason)) : NULL;
    for (char *c = line; c && *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    write_text(call->reply, key, line);
}

/* A launcher gets this as a 409. One who only asks must not be told to start either. */
static const char *why_refused(const struct inquiry *inquiry)
{
    return inquiry->verdict.action == ACTION_START
               ? facts_about(&inquiry->sheet, &inquiry->target.subject).barred
               : NULL;
}

/* Writes `reason`, and the `equivalences` that the verdict rests on. */
static void write_reason(struct call *call, const struct verdict *verdict, const char *reason)
{
    const struct grounds grounds =
        grounds_of(call->scratch, &call->settings->equivalences, verdict);
    const char *refusal = why_refused(call->state);
    reason_write(call, "reason",
                 refusal ? refusal : grounds_explain(call->scratch, &grounds, verdict, reason));
    grounds_write(call->reply, &grounds);
}

static void write_for_stage(struct call *call, const struct inquiry *inquiry)
{
    write_reason(call, &inquiry->verdict,
                 reason_for_stage(call->scratch, &inquiry->facts.progress, &inquiry->question,
                                  &inquiry->verdict));
    write_offer(call->reply, "output", &inquiry->facts, inquiry->verdict.checkpoint);
}

static void write_for_run(struct call *call, const struct inquiry *inquiry)
{
    struct buffer *out = call->reply;
    const struct verdict *verdict = &inquiry->verdict;
    const struct question *question = &inquiry->question;
    const struct progress *progress = &inquiry->facts.progress;
    const struct checkpoint *offer = verdict->checkpoint;

    write_reason(call, verdict, reason_for_run(call->scratch, progress, question, verdict));
    write_text(out, "basis",
               offer && !budget_equal(offer->budget, question->budget)
                   ? sharing_basis(progress->schedules, offer)
                   : NULL);
    write_tree(out, "exact", fidelity_as_exact(verdict->fidelity));
    if (isnan(verdict->remaining) && question->budget.unit != UNIT_NONE)
        write_null(out, "remaining");
    else
        budget_write(out, "remaining", (struct budget){question->budget.unit, verdict->remaining});
    write_offer(out, "checkpoint", &inquiry->facts, offer);

    write_array(out, "skipped");
    for (size_t i = 0; i < VERDICT_MAX_SKIPPED && verdict->skipped[i]; i++) {
        write_object(out, NULL);
        result_row_write(out, "checkpoint", facts_row(&inquiry->facts, verdict->skipped[i]));
        reason_write(
            call, "reason",
            reason_for_fit(call->scratch, progress->schedules, verdict->skipped[i], question));
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_held(struct buffer *out, const struct facts *facts, const struct hold *hold)
{
    static const char *const shown[] = {"node", "holder", "expires"};
    if (!hold) {
        write_null(out, "held");
        return;
    }
    const json_t *claim = json_array_get(facts->holds, (size_t)(hold - facts->progress.holds));
    write_object(out, "held");
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        write_tree(out, shown[i], json_object_get(claim, shown[i]));
    write_object_end(out);
}

void inquiry_write(struct call *call, const char *key)
{
    const struct inquiry *inquiry = call->state;
    struct buffer *out = call->reply;

    write_object(out, key);
    write_text(out, "action",
               why_refused(inquiry) ? "refused" : action_name(inquiry->verdict.action));
    if (inquiry->target.is_stage)
        write_for_stage(call, inquiry);
    else
        write_for_run(call, inquiry);
    question_write_checks(out, inquiry->checks);
    if (inquiry->claim)
        row_write(out, "claim", *inquiry->claim, "id");
    else
        write_null(out, "claim");
    write_held(out, &inquiry->facts, inquiry->verdict.hold);
    write_object_end(out);
}
