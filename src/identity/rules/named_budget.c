/* One user's word that a field is the budget must not become another user's hit. If the field were
 * simply removed, {"warmup": 5} and {"rounds": 9} could share an ID. So the ID keeps the field's
 * name and what it counts, unless the profile would have taken that field anyway. */
#include "identity/rules/named_budget.h"

#include "config/tree.h"
#include "identity/profile/condition.h"
#include "identity/rules/lookalikes.h"
#include "identity/rules/rules.h"
#include "identity/warnings.h"

#include <fnmatch.h>

static const struct place name_place = {.key = "budget_field"};

/* What a budget may count. The first that fits a field's name or its value's suffix applies. */
static const struct measure {
    const char *name;
    enum unit unit;
    const char *keys;
    const char *suffix; /* as in Composer's 10ep */
} measures[] = {
    {"epochs", UNIT_EPOCHS, "*epoch!(*s_per_*)", "ep"},
    {"steps", UNIT_STEPS, "*@(step|iter|update|batches)*", "ba"},
    {"tokens", UNIT_STEPS, "*token*", "tok"},
    {"samples", UNIT_STEPS, "*@(sample|example|frame)*", "sp"},
};

struct named {
    const char *path; /* its keys, joined by dots */
    json_t *parent;
    const struct place *place;
    const struct measure *measure;
    double amount;
};

/* A key may itself hold dots, as in a flattened config, so the longest that fits is taken. */
static bool find_field(struct scope *scope, json_t *object, const char *path, struct named *named)
{
    for (size_t size = strlen(path); size > 0; size--) {
        json_t *inner =
            !path[size] || path[size] == '.' ? json_object_getn(object, path, size) : NULL;
        if (!inner)
            continue;
        struct place *place = SCOPE_NEW(scope, struct place);
        *place = (struct place){named->place, .key = scope_text(scope, (struct bytes){path, size})};
        named->place = place;
        named->parent = object;
        return !path[size] || find_field(scope, inner, path + size + 1, named);
    }
    return false;
}

/* The amount, and the measure if its suffix gives one. It is 0 if the value is no amount. */
static double amount_of(const json_t *value, const struct measure **measure)
{
    struct bytes text = tree_bytes(value);
    for (size_t i = 0; text.data && !*measure && i < ARRAY_LEN(measures); i++) {
        const size_t size = strlen(measures[i].suffix);
        if (text.size > size && strcmp(text.data + text.size - size, measures[i].suffix) == 0) {
            *measure = &measures[i];
            text.size -= size;
        }
    }
    SCOPE(scope);
    double amount = json_number_value(value);
    return !text.data || text_as_number(bytes_of(scope_text(&scope, text)), &amount) ? amount : 0;
}

static const struct measure *measure_of_key(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(measures); i++)
        if (fnmatch(measures[i].keys, key, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return &measures[i];
    return NULL;
}

/* `name` is a dotted name or a pointer, and may end in a colon and a measure. */
static bool read_name(struct pass *pass, const char *name, struct named *named, struct error *err)
{
    char *path = scope_text(pass->scope, bytes_of(name + (*name == '/')));
    for (char *slash = path; *name == '/' && (slash = strchr(slash, '/'));)
        *slash = '.';
    const struct measure *stated = NULL;
    char *colon = strrchr(path, ':');
    for (size_t i = 0; colon && i < ARRAY_LEN(measures); i++)
        stated = strcmp(colon + 1, measures[i].name) == 0 ? &measures[i] : stated;
    if (stated)
        *colon = '\0';

    *named = (struct named){.path = path};
    if (!find_field(pass->scope, pass->config, path, named)) {
        const char *likely = named_budget_suggest(pass->scope, pass->config);
        return error_at(err, &name_place, "the model has no field %.200s%s%s", path,
                        likely ? "; did you mean " : "", likely ? likely : "");
    }
    named->amount = amount_of(json_object_get(named->parent, named->place->key), &named->measure);
    if (!(named->amount > 0))
        return error_at(err, pass_place(pass, named->place),
                        "a budget must be a positive number, or one followed by ep, ba, tok or sp");
    if (stated && named->measure && stated != named->measure)
        return error_at(err, &name_place, "%.200s counts %s, not %s", path, named->measure->name,
                        stated->name);
    named->measure = named->measure ? named->measure
                     : stated       ? stated
                                    : measure_of_key(named->place->key);
    return named->measure ||
           error_at(err, &name_place,
                    "say what the field counts, as in %.200s:epochs or %.200s:steps", path, path);
}

static bool is_the_profile_s_budget(const struct pass *pass, const struct named *named)
{
    struct pass trial = {pass->scope, pass->ruleset,
                         .config = scope_json(pass->scope, json_deep_copy(pass->config))};
    rules_take_budget(&trial);
    return budget_equal(trial.budget, (struct budget){named->measure->unit, named->amount}) &&
           !find_field(pass->scope, trial.config, named->path, &(struct named){0});
}

bool named_budget_prepare(struct pass *pass, const char *name, json_t *warnings, struct error *err)
{
    struct named named;
    json_object_del(pass->config, BUDGET_KEY);
    if (!read_name(pass, name, &named, err))
        return false;
    const char *measure = named.measure->name;
    if (strcmp(measure, unit_name(named.measure->unit)) != 0)
        warn_at(pass, named.place, "budget_measure",
                scope_format(pass->scope,
                             "the budget counts %s, so give each checkpoint's step in %s too",
                             measure, measure),
                warnings);
    else if (is_the_profile_s_budget(pass, &named))
        return true;
    json_object_set_new_nocheck(
        pass->config, BUDGET_KEY,
        json_string_nocheck(scope_format(pass->scope, "%s:%s", named.path, measure)));
    return true;
}

bool named_budget_take(struct pass *pass)
{
    const char *name = json_string_value(json_object_get(pass->config, BUDGET_KEY));
    if (!name)
        return false;
    struct named named;
    struct error absent; /* as it is from a stored config */
    pass->budget = (struct budget){UNIT_NONE, 0};
    if (read_name(pass, name, &named, &absent)) {
        pass->budget = (struct budget){named.measure->unit, named.amount};
        pass_take(pass, LIST_BUDGET,
                  &(struct match){.place = named.place,
                                  .value = json_object_get(named.parent, named.place->key)});
        json_object_del(named.parent, named.place->key);
    }
    return true;
}

const char *named_budget_suggest(struct scope *scope, const json_t *config)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)config, key, value) {
        const struct measure *measure = NULL;
        const bool is_likely =
            lookalikes_is_budget_key(key) || fnmatch("@(max|total|num|n)_@(tokens|samples|frames)",
                                                     key, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
        if (is_likely && amount_of(value, &measure) > 0 && (measure || measure_of_key(key)))
            return scope_format(scope, "%.200s", key);
    }
    json_object_foreach ((json_t *)config, key, value) {
        const char *inner = json_is_object(value) ? named_budget_suggest(scope, value) : NULL;
        if (inner)
            return scope_format(scope, "%.200s.%s", key, inner);
    }
    return NULL;
}
