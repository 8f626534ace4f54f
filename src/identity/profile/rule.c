#include "identity/profile/rule.h"

#include "config/tree.h"
#include "identity/label.h"
#include "identity/rules/references.h"

/* Checks the members of an entry, and reads those that only its list has. */
typedef bool rule_parser(struct scope *scope, const json_t *object, const struct place *place,
                         struct rule *rule, struct error *err);

bool fields_compile(struct scope *scope, const struct fields *fields, const void *rule,
                    struct patterns *patterns)
{
    for (size_t i = 0; i < fields->count; i++) {
        const struct path *path = &fields->items[i];
        if (!(path->count ? patterns_add_path(scope, patterns, path, rule)
                          : patterns_add_name(scope, patterns, path->text, rule)))
            return false;
    }
    return true;
}

bool fields_refuse_size(const struct place *place, struct error *err)
{
    return error_at(err, place,
                    "too many fields: with what it inherits, a list may have %d segments, %d of "
                    "them wildcards, and %d names",
                    PATTERNS_MAX_SEGMENTS, PATTERNS_MAX_WILDCARDS, PATTERNS_MAX_NAMES);
}

enum takes {
    TAKES_PATHS = 1,
    TAKES_NAMES = 2,
    TAKES_BOTH = TAKES_PATHS | TAKES_NAMES,
};

static bool parse_field(struct scope *scope, const json_t *value, enum takes takes,
                        const struct place *place, struct path *path, struct error *err)
{
    if (!member_check(value, MEMBER_TEXT, place, err))
        return false;
    const char *text = json_string_value(value);
    if (takes == TAKES_PATHS || (takes == TAKES_BOTH && text[0] == '/'))
        return path_parse(scope, text, place, path, err);
    path->text = text;
    return name_check(text, place, err);
}

/* `value` is one string, an array of them, or NULL for no fields. */
static bool parse_fields(struct scope *scope, const json_t *value, enum takes takes,
                         const struct place *place, struct fields *fields, struct error *err)
{
    if (!value)
        return true;
    fields->count = json_is_array(value) ? json_array_size(value) : 1;
    fields->items = SCOPE_ARRAY(scope, struct path, fields->count);
    if (!json_is_array(value))
        return parse_field(scope, value, takes, place, fields->items, err);
    for (size_t i = 0; i < fields->count; i++)
        if (!parse_field(scope, json_array_get(value, i), takes, PLACE_INDEX(place, i),
                         &fields->items[i], err))
            return false;
    return fields->count > 0 || error_at(err, place, "must not be empty");
}

#define SOME_FIELDS (MEMBER_TEXT | MEMBER_ARRAY)

static bool parse_parameters(struct scope *scope, const json_t *names, const struct place *place,
                             struct fields *parameters, struct error *err)
{
    if (!parse_fields(scope, names, TAKES_NAMES, place, parameters, err))
        return false;
    for (size_t i = 0; i < parameters->count; i++) {
        struct path *path = &parameters->items[i];
        if (!path_parse(scope, scope_format(scope, "/%s", path->text), place, path, err))
            return false;
    }
    return true;
}

static bool parse_secret(struct scope *scope, const json_t *object, const struct place *place,
                         struct rule *rule, struct error *err)
{
    static const char *const suspicions[] = {NULL, "if_random", "unless_plain", "always"};
    static const struct member members[] = {
        {"fields", SOME_FIELDS},
        {"digest", MEMBER_BOOLEAN},
        {"parameters", SOME_FIELDS},
        {"prefix", MEMBER_TEXT},
        {"length", MEMBER_COUNT},
        {"suspect", MEMBER_TEXT},
        {0},
    };
    if (!members_check(object, members, place, err))
        return false;
    struct secret_rule *secret = &rule->secret;
    const char *suspect = member_text(object, "suspect");
    for (enum suspicion it = SUSPICION_IF_RANDOM; suspect && it < ARRAY_LEN(suspicions); it++)
        if (strcmp(suspect, suspicions[it]) == 0)
            secret->suspicion = it;
    if (suspect && !secret->suspicion)
        return error_at(err, PLACE_KEY(place, "suspect"),
                        "must be \"if_random\", \"unless_plain\" or \"always\"");
    secret->digests = suspect || member_bool(object, "digest", false);
    secret->prefix = member_text(object, "prefix");
    secret->length = (size_t)member_number(object, "length", 0);
    if (!secret->prefix != !secret->length)
        return error_at(err, place, "a prefix and a length above 0 go together");
    if (!secret->prefix && !member_get(object, "fields") && !member_get(object, "parameters"))
        return error_at(err, place, "needs fields, parameters or a prefix");
    return parse_parameters(scope, member_get(object, "parameters"), PLACE_KEY(place, "parameters"),
                            &secret->parameters, err);
}

static bool parse_unit(const json_t *object, const struct place *place, enum unit *unit,
                       struct error *err)
{
    const char *name = member_text(object, "unit");
    *unit = name ? unit_named(bytes_of(name)) : UNIT_NONE;
    return !name || *unit != UNIT_NONE ||
           error_at(err, PLACE_KEY(place, "unit"), "must be \"epochs\" or \"steps\"");
}

static bool parse_budget(struct scope *scope, const json_t *object, const struct place *place,
                         struct rule *rule, struct error *err)
{
    static const struct member members[] = {
        {"fields", SOME_FIELDS | MEMBER_REQUIRED},
        {"unit", MEMBER_TEXT | MEMBER_REQUIRED},
        {"default", MEMBER_AMOUNT},
        {"overrides", SOME_FIELDS},
        {"unless", MEMBER_OBJECT | MEMBER_ARRAY},
        {0},
    };
    struct fields overrides = {0};
    if (!members_check(object, members, place, err) ||
        !parse_fields(scope, member_get(object, "overrides"), TAKES_PATHS,
                      PLACE_KEY(place, "overrides"), &overrides, err))
        return false;
    rule->budget.fallback = member_number(object, "default", 0);
    return fields_compile(scope, &overrides, rule, &rule->budget.overrides) ||
           fields_refuse_size(place, err);
}

static bool parse_clear(struct scope *scope, const json_t *object, const struct place *place,
                        struct rule *rule, struct error *err)
{
    static const struct member members[] = {
        {"fields", SOME_FIELDS | MEMBER_REQUIRED}, TEST_MEMBERS, {"has", MEMBER_OBJECT},
        {"unless", MEMBER_OBJECT | MEMBER_ARRAY},  {0},
    };
    (void)scope;
    (void)rule;
    return members_check(object, members, place, err);
}

static bool parse_ordered(struct scope *scope, const json_t *object, const struct place *place,
                          struct rule *rule, struct error *err)
{
    static const struct member members[] = {
        {"fields", SOME_FIELDS | MEMBER_REQUIRED}, {"has", MEMBER_OBJECT}, {0}};
    (void)scope;
    (void)rule;
    return members_check(object, members, place, err);
}

static bool parse_extent(struct scope *scope, const json_t *rule, const char *name,
                         const struct place *place, struct extent *extent, struct error *err)
{
    static const struct member members[] = {
        {"fraction", MEMBER_AMOUNT | MEMBER_TEXT},
        {"epochs", MEMBER_AMOUNT | MEMBER_TEXT},
        {"steps", MEMBER_AMOUNT | MEMBER_TEXT},
        {0},
    };
    const json_t *object = member_get(rule, name);
    place = PLACE_KEY(place, name);
    if (!object)
        return true;
    if (!members_check(object, strcmp(name, "tail") == 0 ? members : members + 1, place, err))
        return false;
    const char *unit = json_object_iter_key(json_object_iter((json_t *)object));
    if (json_object_size(object) != 1 || !member_get(object, unit))
        return error_at(err, place, "must have just one member, such as {\"steps\": 100}");
    *extent =
        (struct extent){true, unit_named(bytes_of(unit)), .amount = member_number(object, unit, 0)};
    const char *path = member_text(object, unit);
    return !path || plain_path_parse(scope, path, PLACE_KEY(place, unit), &extent->path, err);
}

static bool parse_effect(struct scope *scope, const json_t *object, const struct place *place,
                         struct schedule_rule *schedule, struct error *err)
{
    static const char *const flags[] = {
        [SCHEDULE_IGNORES] = "ignore",
        [SCHEDULE_LOOKS_INSIDE] = "inside",
        [SCHEDULE_READS_ARGUMENTS] = "arguments",
    };
    if (!parse_extent(scope, object, "tail", place, &schedule->tail, err) ||
        !parse_extent(scope, object, "shortest", place, &schedule->shortest, err))
        return false;
    schedule->states_schedule = member_get(object, "keep") != NULL;
    schedule->keep = member_number(object, "keep", 1);
    schedule->whole_epochs = member_bool(object, "whole_epochs", false);
    if (schedule->keep > 1)
        return error_at(err, PLACE_KEY(place, "keep"), "must be from 0 to 1");

    size_t effects = schedule->states_schedule || schedule->tail.is_given ||
                     schedule->shortest.is_given || schedule->whole_epochs;
    for (enum schedule_effect effect = SCHEDULE_IGNORES; effect < ARRAY_LEN(flags); effect++) {
        if (member_bool(object, flags[effect], false)) {
            schedule->effect = effect;
            effects++;
        }
    }
    return effects == 1 || error_at(err, place,
                                    "needs just one effect: a limit such as keep or tail, or else "
                                    "ignore, inside or arguments");
}

/* Whether an entry tests a field's value, which makes sense only if it names some field. */
static bool tests_a_field(const json_t *object)
{
    const struct test test = test_of(object);
    return !test_is_empty(&test) || member_get(object, "has");
}

static bool parse_schedule(struct scope *scope, const json_t *object, const struct place *place,
                           struct rule *rule, struct error *err)
{
    static const struct member members[] = {
        {"fields", SOME_FIELDS},
        {"texts", SOME_FIELDS},
        TEST_MEMBERS,
        {"has", MEMBER_OBJECT},
        {"when", MEMBER_OBJECT},
        {"unit", MEMBER_TEXT},
        {"keep", MEMBER_AMOUNT},
        {"tail", MEMBER_OBJECT},
        {"shortest", MEMBER_OBJECT},
        {"whole_epochs", MEMBER_BOOLEAN},
        {"ignore", MEMBER_BOOLEAN},
        {"inside", MEMBER_BOOLEAN},
        {"arguments", MEMBER_BOOLEAN},
        {"guess", MEMBER_BOOLEAN},
        {"unless_stated", MEMBER_BOOLEAN},
        {"reason", MEMBER_TEXT},
        {0},
    };
    struct schedule_rule *schedule = &rule->schedule;
    if (!members_check(object, members, place, err) ||
        !parse_effect(scope, object, place, schedule, err))
        return false;
    schedule->is_guess = member_bool(object, "guess", rule->origin == ORIGIN_DEFAULT);
    schedule->unless_stated = member_bool(object, "unless_stated", false);
    if (schedule->unless_stated && schedule->keep != 0)
        return error_at(err, PLACE_KEY(place, "unless_stated"), "goes only with a keep of 0");

    const bool needs_subject =
        tests_a_field(object) || schedule->effect != SCHEDULE_LIMITS || schedule->unless_stated;
    if (needs_subject && !member_get(object, "fields") && !member_get(object, "texts"))
        return error_at(err, place, "needs fields or texts to apply to");
    return parse_fields(scope, member_get(object, "texts"), TAKES_NAMES, PLACE_KEY(place, "texts"),
                        &schedule->texts, err);
}

static bool parse_resume(struct scope *scope, const json_t *object, const struct place *place,
                         struct rule *rule, struct error *err)
{
    static const struct member members[] = {
        {"fields", SOME_FIELDS}, TEST_MEMBERS,
        {"has", MEMBER_OBJECT},  {"when", MEMBER_OBJECT},
        {"unit", MEMBER_TEXT},   {"kind", MEMBER_TEXT | MEMBER_REQUIRED},
        {"reason", MEMBER_TEXT}, {0},
    };
    (void)scope;
    if (!members_check(object, members, place, err))
        return false;
    if (tests_a_field(object) && !member_get(object, "fields"))
        return error_at(err, place, "needs fields to apply to");
    rule->resume = resume_kind_named(bytes_of(member_text(object, "kind")));
    return rule->resume != RESUME_UNKNOWN ||
           error_at(err, PLACE_KEY(place, "kind"), "must be \"exact\", \"random\" or \"lossy\"");
}

static bool parse_horizon(struct scope *scope, const json_t *object, const struct place *place,
                          struct rule *rule, struct error *err)
{
    static const struct member members[] = {
        {"fields", SOME_FIELDS | MEMBER_REQUIRED},
        {"unit", MEMBER_TEXT | MEMBER_REQUIRED},
        {"plus", SOME_FIELDS},
        {"default", MEMBER_AMOUNT},
        {"when", MEMBER_OBJECT},
        {0},
    };
    struct fields *plus = &rule->horizon.plus;
    if (!members_check(object, members, place, err) ||
        !parse_fields(scope, member_get(object, "plus"), TAKES_PATHS, PLACE_KEY(place, "plus"),
                      plus, err))
        return false;
    for (size_t i = 0; i < plus->count; i++)
        if (!plain_path_parse(scope, plus->items[i].text, PLACE_KEY(place, "plus"), &plus->items[i],
                              err))
            return false;
    rule->horizon.fallback = member_number(object, "default", 0);
    return true;
}

/* Reads the members that several lists have. The list's own parser has refused any that it lacks.
 */
static bool parse_shared(struct scope *scope, const json_t *object, enum takes takes,
                         const struct place *place, struct rule *rule, struct error *err)
{
    rule->test = test_of(object);
    rule->reason = member_text(object, "reason");
    return parse_unit(object, place, &rule->unit, err) &&
           conditions_parse(scope, member_get(object, "has"), PLACE_KEY(place, "has"), &rule->has,
                            err) &&
           conditions_parse(scope, member_get(object, "when"), PLACE_KEY(place, "when"),
                            &rule->when, err) &&
           waiver_parse(scope, member_get(object, "unless"), PLACE_KEY(place, "unless"),
                        &rule->unless, err) &&
           parse_fields(scope, member_get(object, "fields"), takes, PLACE_KEY(place, "fields"),
                        &rule->fields, err);
}

bool rule_holds(const struct rule *rule, const json_t *value, const json_t *config)
{
    return test_holds(&rule->test, value) && conditions_hold(&rule->has, value) &&
           conditions_hold(&rule->when, config);
}

/* How each list is written, in the order of `enum list`. */
static const struct form {
    const char *name;
    unsigned list_takes;
    unsigned entry_takes;
    enum takes fields;
    const char *only_kind;
    rule_parser *parse; /* for an entry that is an object */
} forms[LIST_COUNT] = {
    {"secrets", MEMBER_ARRAY, MEMBER_TEXT | MEMBER_OBJECT, TAKES_BOTH, NULL, parse_secret},
    {"budget", MEMBER_ARRAY, MEMBER_OBJECT, TAKES_PATHS, "model", parse_budget},
    {"clear", MEMBER_ARRAY, MEMBER_TEXT | MEMBER_OBJECT, TAKES_PATHS, NULL, parse_clear},
    {"count_or_fraction", MEMBER_ARRAY, MEMBER_TEXT, TAKES_BOTH, NULL, NULL},
    {"unordered", MEMBER_ARRAY, MEMBER_TEXT, TAKES_PATHS, NULL, NULL},
    {"defaults", MEMBER_OBJECT, 0, TAKES_PATHS, NULL, NULL},
    {"ordered", MEMBER_ARRAY, MEMBER_TEXT | MEMBER_OBJECT, TAKES_BOTH, NULL, parse_ordered},
    {"encoder", MEMBER_ARRAY, MEMBER_TEXT, TAKES_PATHS, "corpus", NULL},
    {"schedule", MEMBER_ARRAY, MEMBER_OBJECT, TAKES_BOTH, "model", parse_schedule},
    {"resume", MEMBER_ARRAY, MEMBER_OBJECT, TAKES_BOTH, "model", parse_resume},
    {"horizon", MEMBER_ARRAY, MEMBER_OBJECT, TAKES_PATHS, "model", parse_horizon},
    {"facets", MEMBER_OBJECT, SOME_FIELDS, TAKES_PATHS, "model", NULL},
    {"quiet", MEMBER_ARRAY, MEMBER_TEXT, TAKES_BOTH, NULL, NULL},
};

const char *list_name(enum list list)
{
    return forms[list].name;
}

unsigned list_takes(enum list list, const char *kind)
{
    const struct form *form = &forms[list];
    return !form->only_kind || strcmp(form->only_kind, kind) == 0 ? form->list_takes : 0;
}

/* The first field that matches is the budget. With a wildcard, which one is first would depend on
 * the order of the config's keys. */
static bool check_budget(const struct rule *rule, const struct place *place, struct error *err)
{
    for (size_t i = 0; i < rule->fields.count; i++) {
        const struct path *path = &rule->fields.items[i];
        for (size_t at = 0; at < path->count; at++)
            if (path->segments[at].kind != SEGMENT_KEYS)
                return error_at(err, place, "a budget's path may have choices, but no wildcard");
        if (rule->budget.fallback > 0 && !path_is_plain(path))
            return error_at(err, place, "a budget with a default needs paths without choices");
    }
    return true;
}

static bool parse_default(struct scope *scope, const struct place *place, struct rule *rule,
                          struct error *err)
{
    struct path *path = SCOPE_NEW(scope, struct path);
    rule->fields = (struct fields){path, 1};
    if (!path_parse(scope, rule->key, place, path, err))
        return false;
    if (path->segments[path->count - 1].kind != SEGMENT_KEYS)
        return error_at(err, place, "a default's path must end in a key, not a wildcard");
    return !tree_holds(rule->source, references_in_value) ||
           error_at(err, place, "a default must be a value, with no ${...} in it");
}

bool rule_parse(struct scope *scope, enum list list, const struct place *place, struct rule *rule,
                struct error *err)
{
    const struct form *form = &forms[list];
    if (list == LIST_DEFAULTS)
        return parse_default(scope, place, rule, err);
    if (list == LIST_FACETS && !label_check(rule->key, "a facet's name", place, err))
        return false;
    if (list == LIST_FACETS && strcmp(rule->key, "rest") == 0)
        return error_at(err, place, "rest is the facet of all that the others leave");
    if (!member_check(rule->source, form->entry_takes, place, err))
        return false;
    if (list == LIST_ENCODER && strchr(json_string_value(rule->source) + 1, '/'))
        return error_at(err, place, "only a top-level field can be the encoder's");
    if (!json_is_object(rule->source))
        return parse_fields(scope, rule->source, form->fields, place, &rule->fields, err);
    if (!form->parse(scope, rule->source, place, rule, err) ||
        !parse_shared(scope, rule->source, form->fields, place, rule, err))
        return false;
    return list != LIST_BUDGET || check_budget(rule, PLACE_KEY(place, "fields"), err);
}
