/* The order in which the rules run, and those that only respell a config: counts or fractions,
 * sets, defaults and ordered mappings. */
#include "identity/rules/rules.h"

#include "config/canonical.h"
#include "config/tree.h"
#include "identity/rules/ignore.h"

#include <stdlib.h>

#define ORDER_KEY "<order>"

/* Counts or fractions */

static bool may_hold_fraction(const json_t *value)
{
    return json_is_array(value) || is_real_one(value);
}

/* The replacement for `value`, or NULL if it stays. */
static json_t *mark_fraction(struct pass *pass, json_t *value, const struct place *place)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_t *marked = mark_fraction(pass, json_array_get(value, i), PLACE_INDEX(place, i));
        if (marked)
            json_array_set_new(value, i, marked);
    }
    if (!is_real_one(value))
        return NULL;
    json_t *marked = json_string("1.0");
    pass_note_step(pass, list_name(LIST_COUNT_OR_FRACTION), place, value, marked);
    return marked;
}

static enum walk_action mark_fractions(void *context, struct match *match)
{
    match->replacement = mark_fraction(context, match->value, match->place);
    return WALK_INTO;
}

void rules_mark_fractions(struct pass *pass)
{
    if (tree_holds(pass->config, is_real_one))
        pass_walk(pass, LIST_COUNT_OR_FRACTION,
                  (struct walk){.visit = mark_fractions, .wants = may_hold_fraction});
}

/* Sets */

struct element {
    const char *text;
    json_t *value;
};

static int compare_elements(const void *a, const void *b)
{
    return strcmp(((const struct element *)a)->text, ((const struct element *)b)->text);
}

static bool has_order(const json_t *value)
{
    return json_array_size(value) > 1;
}

static enum walk_action sort_set(void *context, struct match *match)
{
    SCOPE(scope);
    const size_t count = json_array_size(match->value);
    struct element *elements = SCOPE_ARRAY(&scope, struct element, count);
    struct buffer texts = {.scope = &scope};
    for (size_t i = 0; i < count; i++) {
        elements[i].value = json_array_get(match->value, i);
        canonical_append(&texts, elements[i].value);
        buffer_add_char(&texts, '\0');
    }
    const char *text = texts.data;
    for (size_t i = 0; i < count; text += strlen(text) + 1)
        elements[i++].text = text;
    qsort(elements, count, sizeof *elements, compare_elements);

    json_t *sorted = scope_json(&scope, json_array());
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, elements[i].value);
    if (!tree_equal(sorted, match->value)) {
        pass_note_step(context, list_name(LIST_UNORDERED), match->place, match->value, sorted);
        match->replacement = json_incref(sorted);
    }
    return WALK_PAST;
}

static void sort_sets(struct pass *pass)
{
    pass_walk(pass, LIST_UNORDERED,
              (struct walk){.visit = sort_set, .wants = has_order, .is_deepest_first = true});
}

/* Defaults */

static enum walk_action take_default(void *context, struct match *match)
{
    if (!match->place->key || !tree_equal(match->value, match_rule(match)->source))
        return WALK_PAST;
    return pass_take(context, LIST_DEFAULTS, match);
}

/* Ordered mappings */

static bool has_several_keys(const json_t *value)
{
    return json_object_size(value) > 1;
}

static bool suits_mapping(void *context, const void *rule, const json_t *value)
{
    return rule_holds(rule, value, ((const struct pass *)context)->config);
}

/* The canonical form sorts keys, so one more member is added that gives each key's position. A
 * mapping that has this member has stated its order already, as a stored node's config does. */
static enum walk_action state_order(void *context, struct match *match)
{
    json_t *mapping = match->value;
    if (match->place->key && strcmp(match->place->key, ORDER_KEY) == 0)
        return WALK_PAST;
    if (json_object_get(mapping, ORDER_KEY))
        return WALK_INTO;

    json_t *order = json_object();
    json_int_t position = 0;
    for (void *at = json_object_iter(mapping); at; at = json_object_iter_next(mapping, at))
        json_object_set_new_nocheck(order, json_object_iter_key(at), json_integer(position++));
    json_object_set_new_nocheck(mapping, ORDER_KEY, order);
    pass_note_step(context, list_name(LIST_ORDERED), PLACE_KEY(match->place, ORDER_KEY), NULL,
                   order);
    return WALK_INTO;
}

void rules_normalize(struct pass *pass)
{
    rules_take_budget(pass);
    const bool has_cleared = rules_clear(pass);
    ignore_apply(pass);
    /* The reference that stopped the clearing may have been in an ignored field. */
    if (!has_cleared && pass->ignored)
        rules_clear(pass);
    rules_mark_fractions(pass);
    sort_sets(pass);
    pass_walk(pass, LIST_DEFAULTS, (struct walk){.visit = take_default, .is_deepest_first = true});
    /* Sort again, so that a field at its default has no say in the order of a set. */
    sort_sets(pass);
    /* The fields of a protobuf message have no order. */
    if (!pass->ruleset->schema && !pass->has_lost_order)
        pass_walk(pass, LIST_ORDERED,
                  (struct walk){
                      .visit = state_order, .wants = has_several_keys, .accepts = suits_mapping});
}
