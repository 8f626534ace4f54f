#include "identity/profile/ruleset.h"

#include "config/tree.h"
#include "identity/schema/paths.h"

enum {
    MOST_RULES = 2112,      /* in one list */
    MOST_SECRET_FORMS = 64, /* prefixes and parameters, against which every string is tried */
};

static bool has_key(const struct rule_list *list, const char *key)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->rules[i]->key, key) == 0)
            return true;
    return false;
}

static bool build_list(struct scope *scope, enum list which, const struct section *own,
                       const struct section *common, const struct rule_list *inherited,
                       struct rule_list *list, struct error *err)
{
    const size_t own_count = own->counts[which] + common->counts[which];
    const bool inherits = !own->replaces[which] && !common->replaces[which];
    if (own_count == 0) {
        *list = inherits ? *inherited : (struct rule_list){0};
        return true;
    }

    list->rules = SCOPE_ARRAY(scope, const struct rule *, own_count + inherited->count);
    for (size_t i = 0; i < own->counts[which]; i++)
        list->rules[list->count++] = &own->rules[which][i];
    for (size_t i = 0; i < common->counts[which]; i++)
        list->rules[list->count++] = &common->rules[which][i];
    for (size_t i = 0; inherits && i < inherited->count; i++)
        if (which != LIST_FACETS || !has_key(list, inherited->rules[i]->key))
            list->rules[list->count++] = inherited->rules[i];

    const struct place *place = RULE_PLACE(list->rules[0], which)->parent;
    if (list->count > MOST_RULES)
        return error_at(err, place, "with what it inherits, a list may have %d rules", MOST_RULES);
    for (size_t i = 0; i < list->count; i++) {
        if (!fields_compile(scope, &list->rules[i]->fields, list->rules[i], &list->patterns))
            return fields_refuse_size(place, err);
        list->has_suspects |= which == LIST_SECRETS && list->rules[i]->secret.suspicion;
    }
    return true;
}

static bool check_secrets(const struct rule_list *secrets, struct error *err)
{
    size_t forms = 0;
    for (size_t i = 0; i < secrets->count; i++)
        forms +=
            (secrets->rules[i]->secret.prefix != NULL) + secrets->rules[i]->secret.parameters.count;
    return forms <= MOST_SECRET_FORMS ||
           error_at(err, RULE_PLACE(secrets->rules[0], LIST_SECRETS)->parent,
                    "there may be %d prefixes and parameters in all", MOST_SECRET_FORMS);
}

static bool check_clear(const struct rule_list *clear, struct error *err)
{
    size_t conditional = 0;
    for (size_t i = 0; i < clear->count; i++)
        conditional += clear->rules[i]->unless.count > 0;
    return conditional <= RULESET_MAX_CONDITIONAL ||
           error_at(err, RULE_PLACE(clear->rules[0], LIST_CLEAR)->parent,
                    "at most %d rules may have an unless", RULESET_MAX_CONDITIONAL);
}

bool is_real_one(const json_t *value)
{
    return json_is_real(value) && json_real_value(value) == 1;
}

static bool may_be_fraction(const struct rule_list *fractions, const struct path *path)
{
    const struct segment *last = &path->segments[path->count - 1];
    struct choice choice = {0};
    for (size_t i = 0; i < last->count; i++)
        names_match(&fractions->patterns.names, bytes_of(last->parts[i]), &choice);
    for (size_t i = 0; i < fractions->count; i++) {
        const struct path *other = fractions->rules[i]->fields.items;
        if (other->count && path_may_overlap(path, other))
            return true;
    }
    return choice.best != NULL;
}

/* Two defaults of one section must not give one field two values. That can happen only if one of
 * their paths has a wildcard or a choice. */
static bool check_defaults(const struct ruleset *ruleset, const struct section *section,
                           struct error *err)
{
    const struct rule *rules = section->rules[LIST_DEFAULTS];
    for (size_t i = 0; i < section->counts[LIST_DEFAULTS]; i++) {
        const struct path *path = rules[i].fields.items;
        const struct place *place = RULE_PLACE(&rules[i], LIST_DEFAULTS);
        if (tree_holds(rules[i].source, is_real_one) &&
            may_be_fraction(&ruleset->lists[LIST_COUNT_OR_FRACTION], path))
            return error_at(err, place,
                            "this field is a count or a fraction; write \"1.0\" in quotes for all, "
                            "or 1 for one");
        if (!strpbrk(path->text, "*[{"))
            continue;
        for (size_t j = 0; j < section->counts[LIST_DEFAULTS]; j++)
            if (path_may_overlap(path, rules[j].fields.items) &&
                !tree_equal(rules[i].source, rules[j].source))
                return error_at(err, place, "may name the same field as %s, whose default differs",
                                rules[j].key);
    }
    return true;
}

static bool compile_texts(struct scope *scope, struct ruleset *ruleset, struct error *err)
{
    const struct rule_list *schedule = &ruleset->lists[LIST_SCHEDULE];
    for (size_t i = 0; i < schedule->count; i++) {
        const struct rule *rule = schedule->rules[i];
        for (size_t at = 0; at < rule->schedule.texts.count; at++)
            names_add(scope, &ruleset->schedule_texts, rule->schedule.texts.items[at].text,
                      (struct target){rule, i});
    }
    return ruleset->schedule_texts.count <= PATTERNS_MAX_NAMES ||
           fields_refuse_size(RULE_PLACE(schedule->rules[0], LIST_SCHEDULE)->parent, err);
}

/* This cannot fail: the facets' fields have already fitted the limits as one list. */
static void compile_facets(struct scope *scope, struct ruleset *ruleset)
{
    const struct rule_list *facets = &ruleset->lists[LIST_FACETS];
    ruleset->facets = SCOPE_ARRAY(scope, struct patterns, facets->count);
    for (size_t i = 0; i < facets->count; i++)
        fields_compile(scope, &facets->rules[i]->fields, facets->rules[i], &ruleset->facets[i]);
}

/* Clearing a oneof clears each of its members, and those depend on the schema. So the clear rules
 * are compiled again, even if they are all inherited. */
static bool fit_to_schema(struct scope *scope, struct ruleset *ruleset, struct error *err)
{
    struct rule_list *clear = &ruleset->lists[LIST_CLEAR];
    clear->patterns = (struct patterns){0};
    for (size_t i = 0; i < clear->count; i++) {
        const struct rule *rule = clear->rules[i];
        if (!fields_compile(scope, &rule->fields, rule, &clear->patterns))
            return fields_refuse_size(RULE_PLACE(rule, LIST_CLEAR), err);
        for (size_t at = 0; at < rule->fields.count; at++)
            if (!schema_add_members(scope, ruleset->schema, &rule->fields.items[at], rule,
                                    RULE_PLACE(rule, LIST_CLEAR), &clear->patterns, err))
                return false;
    }
    const struct rule_list *defaults = &ruleset->lists[LIST_DEFAULTS];
    for (size_t i = 0; i < defaults->count; i++) {
        const struct rule *rule = defaults->rules[i];
        if (!schema_check_default(ruleset->schema, rule->fields.items, rule->source,
                                  RULE_PLACE(rule, LIST_DEFAULTS), err))
            return false;
    }
    return true;
}

bool ruleset_build(struct scope *scope, const char *name, const struct section *own,
                   const struct section *common, const struct ruleset *inherited,
                   struct ruleset *ruleset, struct error *err)
{
    if (!own->gives_rules && !common->gives_rules) {
        *ruleset = *inherited;
        return true;
    }
    const bool is_named =
        (own->gives_rules && !own->keeps_ids) || (common->gives_rules && !common->keeps_ids);
    *ruleset = (struct ruleset){.name = is_named ? name : inherited->name,
                                .schema = own->schema ? own->schema : inherited->schema};
    for (enum list list = 0; list < LIST_COUNT; list++)
        if (!build_list(scope, list, own, common, &inherited->lists[list], &ruleset->lists[list],
                        err))
            return false;
    compile_facets(scope, ruleset);
    return (!ruleset->schema || fit_to_schema(scope, ruleset, err)) &&
           check_secrets(&ruleset->lists[LIST_SECRETS], err) &&
           check_clear(&ruleset->lists[LIST_CLEAR], err) && check_defaults(ruleset, own, err) &&
           check_defaults(ruleset, common, err) && compile_texts(scope, ruleset, err);
}
