/* Many experiments, planned together. */
#include "api/routes.h"

#include "api/core/next.h"
#include "api/core/peers.h"
#include "api/core/register.h"
#include "config/canonical.h"
#include "config/tree.h"
#include "identity/schema/request.h"
#include "reuse/keys/grounds.h"
#include "reuse/plan.h"
#include "reuse/reason.h"
#include "store/queries/joining.h"

#define MAX_SPELT_OUT (48 * MIB)

struct shared_stage {
    struct id id;
    enum stage stage;
    size_t runs;
};

struct sweep {
    bool is_dry;
    struct question question; /* all but the budget is the same for every item */
    struct declaration declaration;
    json_t *checks;
    struct fact_sheet sheet;
    struct joining joining;
    size_t count;
    struct plan_item *items;
    struct bytes *heads;  /* each item's ids, budget and warnings, as JSON members */
    struct buffer stages; /* of struct shared_stage */
};

/* What only the first step needs. */
struct intake {
    struct sweep *sweep;
    struct registration registration;
    struct job *job;
    json_t *seen; /* each node's ID, and for a stage with an output its index in `stages` */
};

static void add_nodes(struct intake *intake, const struct experiment *experiment,
                      const struct plan_item *item, const json_t *labels, const struct place *place)
{
    struct sweep *sweep = intake->sweep;
    const bool is_new_run =
        !json_object_get(intake->seen, id_hex(&experiment->nodes[STAGE_RUN]->id).text);

    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        const struct node *node = experiment->nodes[stage];
        if (!node)
            continue;
        const bool has_output = stage == STAGE_PREPROCESSED || stage == STAGE_ENCODED;
        const struct id_hex hex = id_hex(&node->id);

        if (!json_object_get(intake->seen, hex.text)) {
            const struct shared_stage shared = {node->id, stage, 0};
            json_object_set_new(intake->seen, hex.text,
                                json_integer((json_int_t)(sweep->stages.size / sizeof shared)));
            if (has_output)
                buffer_append(&sweep->stages, &shared, sizeof shared);
            if (has_output)
                facts_ask(intake->job, &node->id, FACTS_RESULTS | FACTS_INPUTS);
            if (stage == STAGE_MODEL)
                facts_ask_with_peers(intake->job, &node->id, &item->key, FACTS_INPUTS, NULL);
            if (stage == STAGE_MODEL && !sweep->is_dry)
                registration_add_key(&intake->registration, &node->id, &item->key);
            if (!sweep->is_dry)
                register_stage(&intake->registration, experiment, stage, item->progress.schedules,
                               labels, place);
        }
        if (has_output && is_new_run)
            ((struct shared_stage *)
                 sweep->stages.data)[json_integer_value(json_object_get(intake->seen, hex.text))]
                .runs++;
    }
}

static bool add_item(struct call *call, struct intake *intake, const json_t *base, json_t *given,
                     const struct place *place, struct error *err)
{
    SCOPE(scope);
    if (!member_check(given, MEMBER_OBJECT, place, err))
        return false;
    json_t *request = base ? scope_json(&scope, json_deep_copy(base)) : given;
    if (base) {
        /* Otherwise an override would replace the whole of a config that is a string. */
        schema_box_strings(request);
        tree_merge(request, given);
    }

    struct experiment experiment;
    json_t *labels;
    if (!register_identify(call, &scope, request, &experiment, &labels, err))
        return call_blame(err, place);
    if (!experiment.nodes[STAGE_MODEL])
        return error_at(err, PLACE_KEY(place, "model"), "each item of a sweep needs a model");

    struct plan_item *item = &intake->sweep->items[place->index];
    item->model = experiment.nodes[STAGE_MODEL]->id;
    item->key = peers_key_of_experiment(call, &experiment);
    item->question = intake->sweep->question;
    item->question.budget = experiment.budget;
    call_judge(call, &scope, &experiment, item->progress.schedules);
    intake->registration.scratch = &scope;
    add_nodes(intake, &experiment, item, labels, place);
    intake->registration.scratch = NULL;
    for (enum unit unit = 0; unit < UNIT_NONE; unit++)
        schedule_drop_texts(&item->progress.schedules[unit]);

    struct buffer head = {.scope = call->scope};
    experiment_write(&head, &experiment);
    intake->sweep->heads[place->index] = buffer_bytes(&head);
    return true;
}

/* Up to where the run is the same under any larger budget. */
static void write_keep(struct buffer *out, const struct plan_item *item)
{
    const struct budget budget = item->question.budget;
    const double limit = sharing_limit(item->progress.schedules, &item->declaration, budget, budget,
                                       progress_rate(&item->progress));
    if (limit == 0) {
        write_null(out, "keep");
        return;
    }
    const struct limit rule =
        sharing_rule(item->progress.schedules, &item->declaration, budget.unit);
    const bool is_known = limit > 0;
    write_object(out, "keep");
    budget_write(out, "at",
                 (struct budget){budget.unit, is_known ? limit : rule.keep * budget.amount});
    budget_write(out, "less", is_known ? (struct budget){UNIT_NONE, 0} : rule.tail);
    write_object_end(out);
}

static void write_index(struct buffer *out, const char *key, const struct sweep *sweep,
                        const struct plan_item *item)
{
    if (item)
        write_number(out, key, (double)(item - sweep->items));
    else
        write_null(out, key);
}

static void write_equivalences(struct call *call, const struct plan_item *item)
{
    SCOPE(scope);
    const struct grounds grounds =
        grounds_of(&scope, &call->settings->equivalences, &item->verdict);
    grounds_write(call->reply, &grounds);
}

static void write_items(struct call *call, const struct sweep *sweep)
{
    struct buffer *out = call->reply;
    write_array(out, "items");
    for (size_t i = 0; i < sweep->count; i++) {
        const struct plan_item *item = &sweep->items[i];
        write_object(out, NULL);
        write_index(out, "index", sweep, item);
        write_raw(out, NULL, sweep->heads[i]);
        write_text(out, "action", action_name(item->verdict.action));
        write_id(out, "checkpoint",
                 item->verdict.checkpoint ? &item->verdict.checkpoint->id : NULL);
        write_equivalences(call, item);
        write_index(out, "duplicate_of", sweep, item->duplicate_of);
        write_index(out, "follows", sweep, item->follows);
        write_keep(out, item);
        budget_write(out, "remaining",
                     (struct budget){item->question.budget.unit, item->remaining});
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_stages(struct buffer *out, const struct sweep *sweep,
                         const struct fact_sheet *sheet)
{
    const struct shared_stage *stages = (const struct shared_stage *)sweep->stages.data;
    write_array(out, "stages");
    for (size_t i = 0; i < sweep->stages.size / sizeof *stages; i++) {
        const struct facts facts = facts_about(sheet, &stages[i].id);
        write_object(out, NULL);
        write_id(out, "id", &stages[i].id);
        write_text(out, "kind", stage_name(stages[i].stage));
        write_number(out, "runs", (double)stages[i].runs);
        output_write(out, "output", &facts, sweep->question.inputs, sweep->checks);
        write_object_end(out);
    }
    write_array_end(out);
}

static void write_amounts(struct buffer *out, const char *key, const double *amounts)
{
    write_object(out, key);
    for (enum unit unit = 0; unit < UNIT_NONE; unit++)
        write_number(out, unit_name(unit), amounts[unit]);
    write_object_end(out);
}

static void write_summary(struct buffer *out, const struct sweep *sweep)
{
    double runs = 0;
    double done = 0;
    double running = 0;
    double requested[UNIT_NONE + 1] = {0};
    double remaining[UNIT_NONE + 1] = {0};
    double saved[UNIT_NONE + 1] = {0};

    for (const struct plan_item *item = sweep->items; item < sweep->items + sweep->count; item++) {
        const struct budget budget = item->question.budget;
        requested[budget.unit] += budget.amount;
        remaining[budget.unit] += item->remaining;
        saved[budget.unit] += budget.amount - item->remaining;
        if (item->duplicate_of)
            continue;
        runs++;
        done += item->verdict.action == ACTION_DONE;
        running += item->verdict.hold && budget_equal(item->verdict.hold->budget, budget);
    }

    write_object(out, "summary");
    write_number(out, "requests", (double)sweep->count);
    write_number(out, "runs", runs);
    write_number(out, "duplicates", (double)sweep->count - runs);
    write_number(out, "done", done);
    write_number(out, "running", running);
    write_amounts(out, "requested", requested);
    write_amounts(out, "remaining", remaining);
    write_amounts(out, "saved", saved);
    write_object_end(out);
}

static bool join(void *context, struct plan_item *item)
{
    struct sweep *sweep = context;
    const struct asker asker = {&item->model, &item->key, item->progress.schedules,
                                sweep->declaration, item->question.budget};
    const struct facts facts = joining_facts(&sweep->joining, &asker);
    item->key = facts.key;
    item->progress = facts.progress;
    return facts.is_joined;
}

static bool reply(struct call *call, struct error *err)
{
    (void)err;
    struct sweep *sweep = call->state;
    facts_compare_inputs(call->scratch, &sweep->sheet, sweep->question.inputs);
    sweep->joining =
        joining_new(call->scratch, &sweep->sheet, &call->settings->equivalences, &sweep->question);

    for (struct plan_item *item = sweep->items; item < sweep->items + sweep->count; item++) {
        const struct progress own = facts_about(&sweep->sheet, &item->model).progress;
        item->progress.checkpoints = own.checkpoints;
        item->progress.checkpoint_count = own.checkpoint_count;
        item->declaration = sweep->declaration;
    }
    plan_sweep(call->scratch, sweep->items, sweep->count, join, sweep);
    sweep->checks = scope_json(call->scratch, json_object());
    for (struct plan_item *item = sweep->items; item < sweep->items + sweep->count; item++)
        if (!item->duplicate_of)
            verdict_add_checks(&item->progress, &item->question, &item->verdict, sweep->checks);

    write_object(call->reply, NULL);
    write_items(call, sweep);
    write_stages(call->reply, sweep, &sweep->sheet);
    write_summary(call->reply, sweep);
    question_write_checks(call->reply, sweep->checks);
    write_object_end(call->reply);
    return true;
}

static bool on_facts(struct call *call, struct error *err)
{
    struct sweep *sweep = call->state;
    if (!register_finish(call, call->scope, &sweep->sheet, err))
        return false;
    for (struct plan_item *item = sweep->items; item < sweep->items + sweep->count; item++)
        facts_give_schedules(&sweep->sheet, &item->model, item->progress.schedules);
    return peers_prepare(call, &sweep->sheet, reply, err);
}

static bool check_size(struct call *call, const json_t *base, const char *list, size_t count,
                       struct error *err)
{
    const size_t spelt_out = base ? count * canonical_bytes(call->scratch, base).size : 0;
    if (count == 0)
        return error_at(err, PLACE_KEY(NULL, list), "a sweep needs at least one item");
    if (count > PLAN_MAX_ITEMS)
        return error_set(err, ERROR_TOO_LARGE, "a sweep may have %d items, and this has %zu",
                         PLAN_MAX_ITEMS, count);
    if (spelt_out > MAX_SPELT_OUT)
        return error_set(err, ERROR_TOO_LARGE,
                         "%zu copies of the base are more than %zu MiB; split the sweep", count,
                         MAX_SPELT_OUT / MIB);
    return call->restarts > 0 || call->parent_keys ||
           request_reserve(call->request, spelt_out, err);
}

bool sweeps_plan(struct call *call, struct error *err)
{
    static const struct member members[] = {{"base", MEMBER_OBJECT},
                                            {"overrides", MEMBER_ARRAY},
                                            {"requests", MEMBER_ARRAY},
                                            {"dry", MEMBER_BOOLEAN},
                                            QUESTION_MEMBERS,
                                            DECLARATION_MEMBERS,
                                            {0}};
    json_t *body;
    if (!call_read_as_sent(call, call->scratch, members, &body, err))
        return false;
    const json_t *base = member_get(body, "base");
    const char *list = base ? "overrides" : "requests";
    const json_t *given = member_get(body, list);
    if (!given || member_get(body, base ? "requests" : "overrides"))
        return error_set(err, ERROR_INPUT, "give either 'base' and 'overrides', or 'requests'");
    const size_t count = json_array_size(given);
    if (!check_size(call, base, list, count, err))
        return false;

    struct sweep *sweep = call->state = SCOPE_NEW(call->scope, struct sweep);
    *sweep = (struct sweep){.is_dry = member_bool(body, "dry", false),
                            .count = count,
                            .items = SCOPE_ARRAY(call->scope, struct plan_item, count),
                            .heads = SCOPE_ARRAY(call->scope, struct bytes, count),
                            .stages.scope = call->scope};
    if (!question_read(call, body, &sweep->question, err) ||
        !question_read_declaration(call, body, NULL, &sweep->declaration, err))
        return false;
    struct intake intake = {sweep, register_begin(call),
                            .seen = scope_json(call->scratch, json_object())};
    intake.job = sweep->is_dry ? facts_job(call->scope) : intake.registration.job;
    intake.job->pool = POOL_SWEEP;

    for (size_t i = 0; i < count; i++)
        if (!add_item(call, &intake, base, json_array_get(given, i),
                      PLACE_INDEX(PLACE_KEY(NULL, list), i), err))
            return false;
    return call->lacks_parent_keys ? peers_learn_parent_keys(call)
                                   : call_await(call, intake.job, on_facts);
}
