/* The budget is left out of a model's ID, so a checkpoint may serve another budget only on some
 * basis for believing that the training did not depend on it. A config without code is the whole
 * recipe, and can be that basis. A config with code cannot, whatever schedule it states: the code
 * may anneal something else over the run. Then only a framework's or a team's own rule is a basis,
 * or the checkpoint's `budget_free`. Without this, 8 epochs of a cosine decay that is set in code
 * would resume from the end of the run of 4. */
#include "reuse/schedule.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/arguments.h"
#include "identity/rules/code.h"
#include "identity/rules/defaults.h"
#include "identity/rules/references.h"
#include "reuse/limit.h"

#include <ctype.h>

/* References to the budget */

struct reference_search {
    struct scope *scope;
    const struct rule_list *budgets;
    struct limit found; /* it has no reason until one is found */
};

/* A key such as `num-epochs` is several words to a reference, so it goes by the last. */
static struct bytes last_word(const char *key)
{
    const char *start = key + strlen(key);
    while (start > key && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    return bytes_of(start);
}

static bool is_budget_key(void *context, struct bytes word)
{
    const struct rule_list *budgets = ((const struct reference_search *)context)->budgets;
    for (size_t i = 0; i < budgets->count; i++) {
        const struct fields *fields = &budgets->rules[i]->fields;
        for (size_t at = 0; at < fields->count; at++) {
            const struct path *path = &fields->items[at];
            const struct segment *last = &path->segments[path->count - 1];
            for (size_t part = 0; part < last->count; part++)
                if (bytes_equal(word, last_word(last->parts[part])))
                    return true;
        }
    }
    return false;
}

/* In a command, `{epochs}` is how the launcher hands over the budget, so only a ${...} counts. */
static bool refers_in_command(struct reference_search *search, struct bytes text)
{
    SCOPE(scope);
    json_t *words = scope_json(&scope, json_object());
    references_collect(text, words);
    for (void *at = json_object_iter(words); at; at = json_object_iter_next(words, at))
        if (is_budget_key(search, bytes_of(json_object_iter_key(at))))
            return true;
    return false;
}

static enum walk_action find_reference(void *context, struct match *match)
{
    struct reference_search *search = context;
    const struct place *top = match->place;
    while (top->parent)
        top = top->parent;
    if (strcmp(top->key, "command") == 0
            ? !refers_in_command(search, tree_bytes(match->value))
            : !references_any_operand(tree_bytes(match->value), is_budget_key, search))
        return WALK_PAST;
    search->found = limit_nothing(search->scope, match->place, "refers to the budget");
    return WALK_STOP;
}

static bool may_compute(const json_t *value)
{
    return json_is_string(value) && strpbrk(json_string_value(value), "$@%<{*/ ");
}

/* A field that is computed from the budget ties the run to it. No check of the program can see
 * that, so this holds even for a budget-free checkpoint. */
static struct limit limit_by_references(struct scope *scope, const struct ruleset *ruleset,
                                        const json_t *config)
{
    struct reference_search search = {scope, &ruleset->lists[LIST_BUDGET], .found.keep = 1};
    if (tree_holds(config, may_compute))
        walk_strings(config, find_reference, &search);
    return search.found;
}

/* The limits */

/* The field that shows a program to be part of the recipe, or NULL. */
static const char *program_key(const json_t *config)
{
    if (member_get(config, "code"))
        return "code";
    return member_get(config, "command") ? "command" : NULL;
}

/* The first rule about the whole config that applies, or NULL. */
static const struct rule *fallback_rule(const struct subject *subject)
{
    const struct rule_list *list = &subject->ruleset->lists[LIST_SCHEDULE];
    for (size_t i = 0; i < list->count; i++)
        if (limit_rule_applies(subject, list->rules[i]))
            return list->rules[i];
    return NULL;
}

/* Completes what the fields said, for a checkpoint that does not say whether it is budget-free. */
static struct findings conclude_by_rules(const struct subject *subject, struct findings findings)
{
    const char *program = program_key(subject->config);
    if (findings.limit.keep == 0 || (program ? findings.is_stated_by_profile : findings.is_stated))
        return findings;

    const struct rule *rule = fallback_rule(subject);
    const bool is_own = rule && rule->origin != ORIGIN_DEFAULT;
    if (program && !is_own)
        findings.limit = limit_nothing(
            subject->scope, PLACE_KEY(NULL, program),
            "stands for a program, which may use the budget; if it does not, say so with "
            "--budget-free");
    else if (findings.if_unstated.reason && !is_own)
        findings.limit = findings.if_unstated;
    else if (rule)
        limit_apply(subject, rule, &findings);
    findings.is_stated_by_profile |= is_own;
    if (!findings.limit.reason || (!rule && findings.limit.keep > 0))
        findings.limit = (struct limit){.reason = "the config does not show its schedule"};
    return findings;
}

/* The same for a checkpoint that is budget-free. */
static struct limit conclude_if_budget_free(struct subject subject, struct findings findings)
{
    const struct rule_list *list = &subject.ruleset->lists[LIST_SCHEDULE];
    subject.is_budget_free = true;
    /* The nearest profile's rules come first, and all those of `default` are guesses. */
    if (list->count == 0 || list->rules[0]->origin == ORIGIN_DEFAULT)
        findings = (struct findings){.limit.keep = 1};
    else if (findings.used_guess)
        findings = limit_read_fields(&subject);

    const struct rule *rule = findings.is_stated ? NULL : fallback_rule(&subject);
    if (rule)
        limit_apply(&subject, rule, &findings);
    else if (!findings.is_stated && findings.if_unstated.reason)
        findings.limit = findings.if_unstated;
    if (!findings.limit.reason)
        findings.limit.reason = "the training does not depend on the budget";
    return findings.limit;
}

/* The framework's resume */

struct resume_search {
    const struct subject *subject;
    const struct rule *rule; /* the earliest in the list that applies so far; or NULL */
    size_t rank;
};

static bool resume_rule_applies(void *context, const void *candidate, const json_t *value)
{
    const struct subject *subject = ((const struct resume_search *)context)->subject;
    const struct rule *rule = candidate;
    return (rule->unit == UNIT_NONE || rule->unit == subject->unit) &&
           rule_holds(rule, value, subject->config);
}

static enum walk_action note_resume_rule(void *context, struct match *match)
{
    struct resume_search *search = context;
    if (!code_is_entry(match->place, match->value) &&
        (!search->rule || match->target->rank < search->rank)) {
        search->rule = match->target->rule;
        search->rank = match->target->rank;
    }
    return WALK_INTO;
}

static void search_fields(struct resume_search *search, const json_t *root)
{
    patterns_walk(&search->subject->ruleset->lists[LIST_RESUME].patterns, (json_t *)root,
                  &(struct walk){search, note_resume_rule, .accepts = resume_rule_applies});
}

static bool search_argument(void *context, const char *key, json_t *value)
{
    SCOPE(scope);
    search_fields(context, arguments_as_field(&scope, key, value));
    return true;
}

/* The first rule of the list that applies, to a field, to an argument or to the whole config. */
static const struct rule *resume_rule(const struct subject *subject)
{
    const struct rule_list *list = &subject->ruleset->lists[LIST_RESUME];
    struct resume_search search = {.subject = subject};
    if (list->count == 0)
        return NULL;
    search_fields(&search, subject->config);
    arguments_read(json_object_get(subject->config, "command"), search_argument, &search);

    for (size_t i = 0; i < list->count; i++) {
        const struct rule *rule = list->rules[i];
        if (rule == search.rule ||
            (!rule->fields.count && resume_rule_applies(&search, rule, NULL)))
            return rule;
    }
    return NULL;
}

/* The whole judgement */

static bool has_rule_for_one_unit(const struct rule_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->rules[i]->unit != UNIT_NONE)
            return true;
    return false;
}

/* `resume` is the rule that decides that, or NULL. */
static struct schedule conclude(const struct subject *subject, const struct findings *fields,
                                const struct limit *references, const struct rule *resume)
{
    const struct findings by_rules = conclude_by_rules(subject, *fields);
    struct schedule schedule = {
        .by_rules = references->reason && fields->limit.keep > 0 ? *references : by_rules.limit,
        .rests_on_profile = by_rules.is_stated_by_profile,
        .if_budget_free =
            references->reason ? *references : conclude_if_budget_free(*subject, *fields),
        .resume_reason = "",
    };
    if (schedule.by_rules.tail.amount == 0)
        schedule.by_rules.tail.unit = subject->unit;
    if (schedule.if_budget_free.tail.amount == 0)
        schedule.if_budget_free.tail.unit = subject->unit;

    if (resume) {
        schedule.resume = resume->resume;
        schedule.resume_reason = resume->reason ? resume->reason : "the profile says so";
    }
    return schedule;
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

    const struct limit references = limit_by_references(scope, ruleset, config);
    /* Most rules hold for both units, and then the config is walked only once. */
    struct findings fields = {.unit_matters = true};
    const struct rule *resume = NULL;
    for (enum unit unit = UNIT_EPOCHS; unit < UNIT_NONE; unit++) {
        const struct subject subject = {scope, ruleset, full, .unit = unit};
        if (fields.unit_matters)
            fields = limit_read_fields(&subject);
        if (unit == UNIT_EPOCHS || has_rule_for_one_unit(&ruleset->lists[LIST_RESUME]))
            resume = resume_rule(&subject);
        schedules[unit] = conclude(&subject, &fields, &references, resume);
    }
}

static bool limits_equal(const struct limit *a, const struct limit *b)
{
    return a->keep == b->keep && budget_equal(a->tail, b->tail) &&
           budget_equal(a->shortest, b->shortest) && a->whole_epochs == b->whole_epochs;
}

bool schedule_is_alike(const struct profile *profile, const json_t *a, const json_t *b)
{
    SCOPE(scope);
    struct schedule ours[UNIT_NONE], theirs[UNIT_NONE];
    schedule_judge(&scope, profile, a, ours);
    schedule_judge(&scope, profile, b, theirs);
    for (enum unit unit = 0; unit < UNIT_NONE; unit++)
        if (!limits_equal(&ours[unit].by_rules, &theirs[unit].by_rules) ||
            !limits_equal(&ours[unit].if_budget_free, &theirs[unit].if_budget_free) ||
            ours[unit].resume != theirs[unit].resume)
            return false;
    return true;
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
