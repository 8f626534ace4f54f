#include "identity/schedule.h"

#include "config/tree.h"
#include "identity/arguments.h"
#include "identity/defaults.h"
#include "identity/profile.h"
#include "identity/references.h"

#include <math.h>

enum {
    LONGEST_TEXT = 128, /* a longer string is prose, not the name of a class or a schedule */
    LONGEST_SHOWN = 200,
};

/* The search for the strictest limit on runs of one unit. */
struct judge {
    struct scope *scope;
    const struct ruleset *ruleset;
    const json_t *config; /* with its defaults put back */
    enum unit unit;
    bool unit_matters;           /* some rule for one unit alone was met */
    bool is_stated;              /* some field has said what the schedule is */
    const struct place *command; /* while its arguments are being read */
    struct schedule schedule;
};

static bool is_settled(const struct judge *judge)
{
    return judge->schedule.keep == 0;
}

static void give_reason(struct judge *judge, const struct place *place, const char *reason)
{
    if (!place) {
        judge->schedule.pointer = NULL;
        judge->schedule.reason = reason;
        return;
    }
    const struct place *field = judge->command ? judge->command : place;
    const char *pointer = judge->schedule.pointer = place_pointer(judge->scope, field);
    const bool is_argument = judge->command && place->key && *place->key;
    const char *name = is_argument ? place->key : pointer;
    if (strlen(name) > LONGEST_SHOWN)
        name = "a field";

    struct buffer text = {.scope = judge->scope};
    buffer_add(&text, is_argument ? "the argument " : "");
    buffer_add(&text, name);
    buffer_add_char(&text, ' ');
    buffer_add(&text, reason);
    judge->schedule.reason = buffer_text(&text);
}

/* Tightens the limit so far. The first field to make it as tight as it ends up is the reason. */
static void limit(struct judge *judge, double keep, struct budget tail, const struct place *place,
                  const char *reason)
{
    struct schedule *schedule = &judge->schedule;
    if (tail.amount > 0 && schedule->tail.amount > 0 && tail.unit != schedule->tail.unit) {
        keep = 0;
        reason = "adds a closing phase in another unit than the first";
    }
    if (is_settled(judge) ||
        (schedule->reason && keep >= schedule->keep && tail.amount <= schedule->tail.amount))
        return;
    schedule->keep = fmin(schedule->keep, keep);
    if (keep == 0)
        schedule->tail = (struct budget){judge->unit, 0};
    else if (tail.amount > schedule->tail.amount)
        schedule->tail = tail;
    give_reason(judge, place, reason);
}

static const char *reason_of(const struct schedule_rule *rule, const struct place *place)
{
    if (rule->reason)
        return rule->reason;
    if (!place)
        return "the profile says so of every such config";
    if (rule->keep == 0)
        return "ties the run to its budget";
    return rule->keep == 1 && !rule->has_tail ? "is free of the budget" : "sets a closing phase";
}

static void apply(struct judge *judge, const struct schedule_rule *rule, const struct place *place)
{
    double keep = rule->keep;
    struct budget tail = {rule->tail_unit, rule->tail};
    const json_t *amount = rule->tail_path.count ? path_get(&rule->tail_path, judge->config) : NULL;
    if (rule->tail_path.count && (!value_as_number(amount, &tail.amount) || tail.amount < 0)) {
        limit(judge, 0, (struct budget){0}, place,
              scope_format(judge->scope, "needs a number at %s", rule->tail_path.text));
        return;
    }
    if (tail.unit == UNIT_NONE) {
        keep = fmax(0, fmin(keep, 1 - tail.amount));
        tail.amount = 0;
    }
    /* A command can show a schedule, but the program that it runs may have others. */
    const bool states = rule->states_schedule && !judge->command;
    judge->is_stated |= states;
    if (states || keep < 1 || tail.amount > 0)
        limit(judge, keep, tail, place, reason_of(rule, place));
}

static bool applies(void *context, const void *candidate, const json_t *value)
{
    struct judge *judge = context;
    const struct schedule_rule *rule = &((const struct rule *)candidate)->schedule;
    if (!test_holds(&rule->test, value) || !conditions_hold(&rule->has, value) ||
        !conditions_hold(&rule->when, judge->config))
        return false;
    judge->unit_matters |= rule->unit != UNIT_NONE;
    return rule->unit == UNIT_NONE || rule->unit == judge->unit;
}

static const struct rule *rule_for_text(struct judge *judge, const json_t *value)
{
    const struct bytes text = tree_bytes(value);
    struct choice choice = {applies, judge, value, NULL};
    if (text.size > 0 && text.size <= LONGEST_TEXT && !memchr(text.data, ' ', text.size))
        names_match(&judge->ruleset->schedule_texts, text, &choice);
    return choice.best ? choice.best->rule : NULL;
}

static void judge_fields(struct judge *judge, const json_t *root);

static bool judge_argument(void *context, const char *key, json_t *value)
{
    SCOPE(scope);
    json_t *field = scope_json(&scope, json_object());
    json_object_set_nocheck(field, key, value);
    judge_fields(context, field);
    return !is_settled(context);
}

static enum walk_action judge_field(void *context, struct match *match)
{
    struct judge *judge = context;
    if (is_settled(judge))
        return WALK_PAST;
    const struct rule *rule =
        match->target ? match_rule(match) : rule_for_text(judge, match->value);
    if (!rule)
        return WALK_INTO;
    if (rule->schedule.effect == SCHEDULE_LIMITS)
        apply(judge, &rule->schedule, match->place);
    if (rule->schedule.effect == SCHEDULE_READS_ARGUMENTS && !judge->command) {
        if (json_is_object(match->value))
            return WALK_INTO;
        judge->command = match->place;
        arguments_read(match->value, judge_argument, judge);
        judge->command = NULL;
    }
    return WALK_PAST;
}

static void judge_fields(struct judge *judge, const json_t *root)
{
    patterns_walk(&judge->ruleset->lists[LIST_SCHEDULE].patterns, (json_t *)root,
                  &(struct walk){judge, judge_field, .accepts = applies, .visits_all = true});
}

static bool names_budget(const struct rule_list *budgets, const json_t *words)
{
    for (size_t i = 0; i < budgets->count; i++) {
        const struct fields *fields = &budgets->rules[i]->fields;
        for (const struct path *path = fields->items; path < fields->items + fields->count;
             path++) {
            const struct segment *last = &path->segments[path->count - 1];
            for (size_t at = 0; at < last->count; at++)
                if (references_name(words, last->parts[at]))
                    return true;
        }
    }
    return false;
}

static bool may_refer(const json_t *value)
{
    return json_is_string(value) &&
           memchr(json_string_value(value), '$', json_string_length(value));
}

static enum walk_action judge_references(void *context, struct match *match)
{
    struct judge *judge = context;
    SCOPE(scope);
    json_t *words = scope_json(&scope, json_object());
    references_collect(tree_bytes(match->value), words);
    if (names_budget(&judge->ruleset->lists[LIST_BUDGET], words))
        limit(judge, 0, (struct budget){0}, match->place, "refers to the budget");
    return WALK_PAST;
}

/* The first rule without fields that applies; without one, nothing is shared. */
static void judge_silence(struct judge *judge)
{
    const struct rule_list *list = &judge->ruleset->lists[LIST_SCHEDULE];
    for (size_t i = 0; i < list->count; i++) {
        const struct rule *rule = list->rules[i];
        if (!rule->fields.count && !rule->schedule.texts.count && applies(judge, rule, NULL)) {
            apply(judge, &rule->schedule, NULL);
            if (judge->schedule.reason)
                return;
        }
    }
    limit(judge, 0, (struct budget){0}, NULL, "the config does not show its schedule");
}

void schedule_judge(struct scope *scope, const struct profile *profile, const json_t *config,
                    struct schedule schedules[UNIT_NONE])
{
    const struct ruleset *ruleset = profile_rules(profile, "model");
    const json_t *full = defaults_put_back(scope, &ruleset->lists[LIST_DEFAULTS], config);

    struct judge fields = {.unit_matters = true};
    for (enum unit unit = UNIT_EPOCHS; unit < UNIT_NONE; unit++) {
        if (fields.unit_matters) {
            fields = (struct judge){scope, ruleset, full, unit, .schedule = {1, .tail = {unit, 0}}};
            judge_fields(&fields, full);
            if (!is_settled(&fields))
                patterns_walk(
                    &(struct patterns){0}, (json_t *)config,
                    &(struct walk){&fields, judge_references, may_refer, .visits_all = true});
        }
        struct judge judge = fields;
        judge.unit = unit;
        if (judge.schedule.tail.amount == 0)
            judge.schedule.tail.unit = unit;
        if (!judge.is_stated && !is_settled(&judge))
            judge_silence(&judge);
        schedules[unit] = judge.schedule;
    }
}

uint64_t schedule_stamp(const struct profile *profile)
{
    return profile->schedule_stamp;
}
