#include "reuse/limit.h"

#include "config/tree.h"
#include "identity/rules/arguments.h"
#include "identity/rules/code.h"

#include <math.h>

enum {
    LONGEST_TEXT = 128, /* a longer string is prose, not the name of a class or a schedule */
    LONGEST_SHOWN = 200,
};

/* One walk over a config, in search of the strictest limit. */
struct judge {
    const struct subject *subject;
    struct findings *findings;
    bool is_passed[UNIT_NONE];   /* some argument has been `{epochs}`, or `{steps}` */
    const struct place *command; /* while its arguments are being read */
};

static bool shares_nothing(const struct judge *judge)
{
    return judge->findings->limit.keep == 0;
}

/* Sets the pointer, and puts the name of the field or argument before the reason. */
static void blame(struct scope *scope, const struct place *command, const struct place *place,
                  struct limit *limit)
{
    limit->pointer = place ? place_pointer(scope, command ? command : place) : NULL;
    if (!place)
        return;
    const bool is_argument = command && place->key && *place->key;
    const char *name = is_argument ? place->key : limit->pointer;

    struct buffer text = {.scope = scope};
    buffer_add(&text, is_argument ? "the argument " : "");
    buffer_add(&text, strlen(name) > LONGEST_SHOWN ? "a field" : name);
    buffer_add_char(&text, ' ');
    buffer_add(&text, limit->reason);
    limit->reason = buffer_text(&text);
}

struct limit limit_nothing(struct scope *scope, const struct place *place, const char *clause)
{
    struct limit limit = {.reason = clause};
    blame(scope, NULL, place, &limit);
    return limit;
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

/* Combines `other` with the limit so far. The last field to tighten that is the reason. */
static void tighten(struct judge *judge, struct limit other, const struct place *place)
{
    struct limit *limit = &judge->findings->limit;
    if (shares_nothing(judge))
        return;
    const bool decides = !limit->reason || is_tighter(&other, limit);
    const bool is_comparable =
        raise_to(&limit->tail, other.tail) && raise_to(&limit->shortest, other.shortest);
    limit->keep = fmin(limit->keep, other.keep);
    limit->whole_epochs |= other.whole_epochs;
    if (!is_comparable || shares_nothing(judge))
        *limit = (struct limit){0};
    if (is_comparable && !decides)
        return;
    limit->reason =
        is_comparable ? other.reason : "limits the run in another unit than an earlier field";
    blame(judge->subject->scope, judge->command, place, limit);
}

static const char *reason_of(const struct rule *rule, const struct place *place)
{
    if (rule->reason)
        return rule->reason;
    if (!place)
        return "the profile says so of every such config";
    if (rule->schedule.keep == 0)
        return "ties the run to its budget";
    return rule->schedule.keep == 1 && !rule->schedule.tail.is_given ? "is free of the budget"
                                                                     : "sets a closing phase";
}

/* If the config lacks the amount, nothing is shared, and this returns false. */
static bool measure(struct judge *judge, const struct extent *extent, const struct place *place,
                    struct budget *size)
{
    const struct subject *subject = judge->subject;
    *size = (struct budget){extent->unit, extent->amount};
    if (!extent->path.count ||
        (value_as_number(path_get(&extent->path, subject->config), &size->amount) &&
         size->amount >= 0))
        return true;
    const char *reason = scope_format(subject->scope, "needs a number at %s", extent->path.text);
    tighten(judge, (struct limit){.reason = reason}, place);
    return false;
}

static void apply(struct judge *judge, const struct rule *rule, const struct place *place)
{
    const struct schedule_rule *says = &rule->schedule;
    struct findings *findings = judge->findings;
    struct limit found = {says->keep, .whole_epochs = says->whole_epochs,
                          .reason = reason_of(rule, place)};
    if (!measure(judge, &says->tail, place, &found.tail) ||
        !measure(judge, &says->shortest, place, &found.shortest))
        return;
    if (found.tail.unit == UNIT_NONE) {
        found.keep = fmax(0, fmin(found.keep, 1 - found.tail.amount));
        found.tail = (struct budget){0};
    }
    /* A command can show a schedule, but the program that it runs may have others. */
    const bool states = says->states_schedule && !judge->command;
    findings->is_stated |= states;
    findings->is_stated_by_profile |= states && rule->origin != ORIGIN_DEFAULT;
    if (states || is_tighter(&found, &(struct limit){.keep = 1}))
        tighten(judge, found, place);
}

void limit_apply(const struct subject *subject, const struct rule *rule, struct findings *findings)
{
    apply(&(struct judge){subject, .findings = findings}, rule, NULL);
}

/* Leaves the unit aside. */
static bool holds(const struct subject *subject, const struct rule *rule, const json_t *value)
{
    const bool gives_way = subject->is_budget_free && rule->schedule.is_guess &&
                           rule->schedule.effect == SCHEDULE_LIMITS;
    return !gives_way && rule_holds(rule, value, subject->config);
}

static bool is_for_unit(const struct subject *subject, const struct rule *rule)
{
    return rule->unit == UNIT_NONE || rule->unit == subject->unit;
}

bool limit_rule_applies(const struct subject *subject, const struct rule *rule)
{
    return !rule->fields.count && !rule->schedule.texts.count && is_for_unit(subject, rule) &&
           holds(subject, rule, NULL);
}

static bool applies(void *context, const void *candidate, const json_t *value)
{
    struct judge *judge = context;
    const struct rule *rule = candidate;
    if ((rule->schedule.effect == SCHEDULE_READS_ARGUMENTS && judge->command) ||
        !holds(judge->subject, rule, value))
        return false;
    judge->findings->unit_matters |= rule->unit != UNIT_NONE;
    return is_for_unit(judge->subject, rule);
}

static const struct rule *rule_for_text(struct judge *judge, const json_t *value)
{
    if (!json_is_string(value))
        return NULL;
    const struct bytes text = tree_bytes(value);
    struct choice choice = {applies, judge, value, NULL};
    if (text.size > 0 && text.size <= LONGEST_TEXT && !memchr(text.data, ' ', text.size))
        names_match(&judge->subject->ruleset->schedule_texts, text, &choice);
    return choice.best ? choice.best->rule : NULL;
}

static void judge_fields(struct judge *judge, const json_t *root);

/* A program needs the budget once, to stop at it. A second option may use it for anything. */
static void count_passing(struct judge *judge, const char *key, enum unit unit)
{
    if (judge->is_passed[unit] && !judge->subject->is_budget_free) {
        judge->findings->used_guess = true;
        tighten(judge, (struct limit){.reason = "passes on the budget a second time"},
                PLACE_KEY(NULL, key));
    }
    judge->is_passed[unit] = true;
}

static bool judge_argument(void *context, const char *key, json_t *value)
{
    SCOPE(scope);
    judge_fields(context, arguments_as_field(&scope, key, value));
    if (arguments_budget_unit(value) != UNIT_NONE)
        count_passing(context, key, arguments_budget_unit(value));
    return !shares_nothing(context);
}

static bool holds_fields(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (tree_is_container(json_array_get(value, i)))
            return true;
    return json_is_object(value);
}

/* Whether the rule leaves the field to be judged by its text, or by what is inside it. So it is
 * with an `unless_stated` rule, whose limit is put aside until the whole config has been read. */
static bool leaves_open(struct judge *judge, const struct rule *rule, const struct place *place)
{
    struct limit *deferred = &judge->findings->if_unstated;
    if (rule->schedule.unless_stated && !deferred->reason) {
        judge->findings->used_guess |= rule->schedule.is_guess;
        deferred->reason = reason_of(rule, place);
        blame(judge->subject->scope, judge->command, place, deferred);
    }
    return rule->schedule.unless_stated || rule->schedule.effect == SCHEDULE_LOOKS_INSIDE;
}

static enum walk_action judge_field(void *context, struct match *match)
{
    struct judge *judge = context;
    if (shares_nothing(judge))
        return WALK_STOP;
    const struct rule *rule = match_rule(match);
    if (rule && code_is_entry(match->place, match->value))
        return WALK_PAST;
    if (!rule || leaves_open(judge, rule, match->place))
        rule = rule_for_text(judge, match->value);
    if (!rule || leaves_open(judge, rule, match->place))
        return WALK_INTO;
    if (rule->schedule.effect == SCHEDULE_LIMITS) {
        judge->findings->used_guess |= rule->schedule.is_guess;
        apply(judge, rule, match->place);
    }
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
    patterns_walk(&judge->subject->ruleset->lists[LIST_SCHEDULE].patterns, (json_t *)root,
                  &(struct walk){judge, judge_field, .accepts = applies, .visits_all = true});
}

struct findings limit_read_fields(const struct subject *subject)
{
    struct findings findings = {.limit.keep = 1};
    judge_fields(&(struct judge){subject, .findings = &findings}, subject->config);
    return findings;
}
