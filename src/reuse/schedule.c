#include "reuse/schedule.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/arguments.h"
#include "identity/rules/defaults.h"
#include "identity/rules/references.h"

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
    bool is_passed[UNIT_NONE];   /* some argument has been `{epochs}`, or `{steps}` */
    const struct place *command; /* while its arguments are being read */
    struct limit schedule;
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

/* False if the two are in different units, so that neither can stand for both. */
static bool raise_to(struct budget *extent, struct budget other)
{
    const bool is_comparable =
        extent->amount == 0 || other.amount == 0 || extent->unit == other.unit;
    if (other.amount > extent->amount)
        *extent = other;
    return is_comparable;
}

static bool is_tighter(const struct limit *a, const struct limit *b)
{
    return a->keep < b->keep || a->tail.amount > b->tail.amount ||
           a->shortest.amount > b->shortest.amount || a->whole_epochs > b->whole_epochs;
}

/* Tightens the limit so far. The last field to tighten it is the reason. */
static void limit(struct judge *judge, struct limit other, const struct place *place)
{
    struct limit *schedule = &judge->schedule;
    if (is_settled(judge))
        return;
    const bool decides = !schedule->reason || is_tighter(&other, schedule);
    const bool is_comparable =
        raise_to(&schedule->tail, other.tail) && raise_to(&schedule->shortest, other.shortest);
    schedule->keep = fmin(schedule->keep, other.keep);
    schedule->whole_epochs |= other.whole_epochs;
    if (!is_comparable || is_settled(judge))
        *schedule = (struct limit){0};
    if (!is_comparable)
        give_reason(judge, place, "limits the run in another unit than an earlier field");
    else if (decides)
        give_reason(judge, place, other.reason);
}

static const char *reason_of(const struct schedule_rule *rule, const struct place *place)
{
    if (rule->reason)
        return rule->reason;
    if (!place)
        return "the profile says so of every such config";
    if (rule->keep == 0)
        return "ties the run to its budget";
    return rule->keep == 1 && !rule->tail.is_given ? "is free of the budget"
                                                   : "sets a closing phase";
}

/* False, with nothing shared, if the config lacks the amount. */
static bool measure(struct judge *judge, const struct extent *extent, const struct place *place,
                    struct budget *size)
{
    *size = (struct budget){extent->unit, extent->amount};
    if (!extent->path.count ||
        (value_as_number(path_get(&extent->path, judge->config), &size->amount) &&
         size->amount >= 0))
        return true;
    const char *reason = scope_format(judge->scope, "needs a number at %s", extent->path.text);
    limit(judge, (struct limit){.reason = reason}, place);
    return false;
}

static void apply(struct judge *judge, const struct schedule_rule *rule, const struct place *place)
{
    struct limit found = {rule->keep, .whole_epochs = rule->whole_epochs,
                          .reason = reason_of(rule, place)};
    if (!measure(judge, &rule->tail, place, &found.tail) ||
        !measure(judge, &rule->shortest, place, &found.shortest))
        return;
    if (found.tail.unit == UNIT_NONE) {
        found.keep = fmax(0, fmin(found.keep, 1 - found.tail.amount));
        found.tail = (struct budget){0};
    }
    /* A command can show a schedule, but the program that it runs may have others. */
    const bool states = rule->states_schedule && !judge->command;
    judge->is_stated |= states;
    if (states || is_tighter(&found, &(struct limit){.keep = 1}))
        limit(judge, found, place);
}

static bool applies(void *context, const void *candidate, const json_t *value)
{
    struct judge *judge = context;
    const struct schedule_rule *rule = &((const struct rule *)candidate)->schedule;
    if (rule->effect == SCHEDULE_READS_ARGUMENTS && judge->command)
        return false;
    if (!test_holds(&rule->test, value) || !conditions_hold(&rule->has, value) ||
        !conditions_hold(&rule->when, judge->config))
        return false;
    judge->unit_matters |= rule->unit != UNIT_NONE;
    return rule->unit == UNIT_NONE || rule->unit == judge->unit;
}

static const struct rule *rule_for_text(struct judge *judge, const json_t *value)
{
    if (!json_is_string(value))
        return NULL;
    const struct bytes text = tree_bytes(value);
    struct choice choice = {applies, judge, value, NULL};
    if (text.size > 0 && text.size <= LONGEST_TEXT && !memchr(text.data, ' ', text.size))
        names_match(&judge->ruleset->schedule_texts, text, &choice);
    return choice.best ? choice.best->rule : NULL;
}

static void judge_fields(struct judge *judge, const json_t *root);

/* One option needs the budget to stop at it. What a second does with it cannot be known. */
static void judge_passing(struct judge *judge, const char *key, enum unit unit)
{
    if (judge->is_passed[unit])
        limit(judge, (struct limit){.reason = "passes on the budget a second time"},
              PLACE_KEY(NULL, key));
    judge->is_passed[unit] = true;
}

static bool judge_argument(void *context, const char *key, json_t *value)
{
    SCOPE(scope);
    json_t *field = scope_json(&scope, json_object());
    json_object_set_nocheck(field, key, value);
    judge_fields(context, field);
    if (arguments_budget_unit(value) != UNIT_NONE)
        judge_passing(context, key, arguments_budget_unit(value));
    return !is_settled(context);
}

static bool holds_fields(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (tree_is_container(json_array_get(value, i)))
            return true;
    return json_is_object(value);
}

static enum walk_action judge_field(void *context, struct match *match)
{
    struct judge *judge = context;
    if (is_settled(judge))
        return WALK_STOP;
    const struct rule *rule = match_rule(match);
    if (!rule || rule->schedule.effect == SCHEDULE_LOOKS_INSIDE)
        rule = rule_for_text(judge, match->value);
    if (!rule || rule->schedule.effect == SCHEDULE_LOOKS_INSIDE)
        return WALK_INTO;
    if (rule->schedule.effect == SCHEDULE_LIMITS)
        apply(judge, &rule->schedule, match->place);
    if (rule->schedule.effect == SCHEDULE_READS_ARGUMENTS) {
        judge->command = match->place;
        arguments_read(match->value, judge_argument, judge);
        judge->command = NULL;
        if (holds_fields(match->value))
            return WALK_INTO;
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
        for (const struct path *path = fields->items; path && path < fields->items + fields->count;
             path++) {
            const struct segment *last = &path->segments[path->count - 1];
            for (size_t at = 0; at < last->count; at++)
                if (references_name(words, last->parts[at]))
                    return true;
        }
    }
    return false;
}

static enum walk_action judge_references(void *context, struct match *match)
{
    struct judge *judge = context;
    SCOPE(scope);
    json_t *words = scope_json(&scope, json_object());
    references_collect(tree_bytes(match->value), words);
    if (json_object_size(words) > 0 && names_budget(&judge->ruleset->lists[LIST_BUDGET], words))
        limit(judge, (struct limit){.reason = "refers to the budget"}, match->place);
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
    limit(judge, (struct limit){.reason = "the config does not show its schedule"}, NULL);
}

void schedule_judge(struct scope *scope, const struct profile *profile, const json_t *config,
                    struct schedule schedules[UNIT_NONE])
{
    const struct ruleset *ruleset = profile_rules(profile, "model");
    const json_t *full = defaults_put_back(scope, &ruleset->lists[LIST_DEFAULTS], config);
    full = schema_put_back(scope, ruleset->schema, full);

    if (!full) {
        const struct limit none = {.reason =
                                       "the config is too large to put its defaults back into"};
        schedules[UNIT_EPOCHS] = schedules[UNIT_STEPS] =
            (struct schedule){none, .if_budget_free = none, .resume_reason = ""};
        return;
    }

    struct judge fields = {.unit_matters = true};
    for (enum unit unit = UNIT_EPOCHS; unit < UNIT_NONE; unit++) {
        if (fields.unit_matters) {
            fields = (struct judge){scope, ruleset, full, unit, .schedule = {.keep = 1}};
            judge_fields(&fields, full);
            if (!is_settled(&fields) && tree_holds(config, references_in_value))
                walk_strings(config, judge_references, &fields);
        }
        struct judge judge = fields;
        judge.unit = unit;
        if (judge.schedule.tail.amount == 0)
            judge.schedule.tail.unit = unit;
        if (!judge.is_stated && !is_settled(&judge))
            judge_silence(&judge);
        schedules[unit] = (struct schedule){judge.schedule, .if_budget_free = judge.schedule,
                                            .resume_reason = ""};
    }
}

void schedule_drop_texts(struct schedule *schedule)
{
    schedule->by_rules.pointer = schedule->if_budget_free.pointer = NULL;
    schedule->by_rules.reason = schedule->if_budget_free.reason = schedule->resume_reason = "";
}

uint64_t schedule_rules_hash(const struct profile *profile)
{
    return profile->schedule_rules_hash;
}
