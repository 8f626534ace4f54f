#include "identity/rules/rules.h"

#include "config/canonical.h"
#include "config/tree.h"
#include "identity/rules/lookalikes.h"
#include "identity/secrets/mask.h"

#include <stdlib.h>

#define DIGEST_PREFIX "sha256:"
#define TAG_PREFIX "<tag !"

/* Pointers repeat the keys above them, so without a bound they could far outgrow the config. */
#define MOST_NOTED (4 * MIB)
#define NOTE_COST ((size_t)256)

enum {
    LONGEST_BUDGET = 15 /* digits */
};

const struct place *pass_place(const struct pass *pass, const struct place *place)
{
    if (!place)
        return pass->origin;
    struct place *copy = SCOPE_NEW(pass->scope, struct place);
    *copy = *place;
    const bool has_moved = !place->parent && json_object_get(pass->moved, place->key);
    copy->parent = has_moved ? pass->moved_from : pass_place(pass, place->parent);
    return copy;
}

/* `from` and `to` may be NULL, and are then left out. */
static void note_step(struct pass *pass, const char *rule, const struct place *place,
                      const json_t *from, const json_t *to)
{
    if (!pass->steps || pass->noted > MOST_NOTED)
        return;
    const char *pointer = place_pointer(pass->scope, pass_place(pass, place));
    pass->noted += NOTE_COST + strlen(pointer);
    json_array_append_new(pass->steps, json_pack("{s:s, s:s, s:O*, s:O*}", "rule", rule, "pointer",
                                                 pointer, "from", from, "to", to));
}

static void keep_taken(struct pass *pass, const char *pointer, json_t *value)
{
    if (!pass->taken)
        pass->taken = scope_json(pass->scope, json_object());
    json_object_set_nocheck(pass->taken, pointer, value);
}

static enum walk_action take(struct pass *pass, enum list list, const struct match *match)
{
    /* What is cleared is in no ID, so a mere suspicion is enough to mask it. */
    json_t *value = list == LIST_CLEAR
                        ? lookalikes_mask_secrets(pass->scope, match->place->key, match->value)
                        : match->value;
    note_step(pass, list_name(list), match->place, value, NULL);
    if (pass->noted <= MOST_NOTED) {
        pass->pointer.scope = pass->scope;
        pass->pointer.size = 0;
        place_append(&pass->pointer, match->place);
        pass->noted += NOTE_COST + pass->pointer.size;
        keep_taken(pass, buffer_text(&pass->pointer), value);
    }
    return WALK_REMOVE;
}

static void run(struct pass *pass, enum list list, struct walk walk)
{
    walk.context = walk.context ? walk.context : pass;
    patterns_walk(&pass->ruleset->lists[list].patterns, pass->config, &walk);
}

/* Secrets */

/* The member that holds a string with a YAML tag, or NULL. */
static void *tagged_string(const json_t *value)
{
    void *member = json_object_size(value) == 1 ? json_object_iter((json_t *)value) : NULL;
    if (!member || !json_is_string(json_object_iter_value(member)))
        return NULL;
    struct bytes key = bytes_of(json_object_iter_key(member));
    return bytes_skip(&key, TAG_PREFIX) ? member : NULL;
}

static bool suits_secret(void *context, const void *rule, const json_t *value)
{
    (void)context;
    return !((const struct rule *)rule)->secret.digests || json_is_string(value) ||
           tagged_string(value);
}

static json_t *digest_of(const struct pass *pass, struct bytes text)
{
    struct id id;
    struct bytes digits = text;
    if (pass->is_stored && bytes_skip(&digits, DIGEST_PREFIX) && id_parse(digits, &id))
        return NULL;
    id = id_of(text);
    return json_sprintf(DIGEST_PREFIX "%s", id_hex(&id).text);
}

static json_t *mask_of(struct pass *pass, struct bytes text)
{
    SCOPE(scope);
    const struct bytes masked = mask_text(&scope, &pass->ruleset->lists[LIST_SECRETS], text);
    pass->has_references |= references_in(masked);
    return bytes_equal(masked, text) ? NULL : json_stringn(masked.data, masked.size);
}

static enum walk_action hide_secret(void *context, struct match *match)
{
    struct pass *pass = context;
    const struct rule *rule = match_rule(match);
    if (rule && !rule->secret.digests) {
        note_step(pass, list_name(LIST_SECRETS), match->place, NULL, NULL);
        return WALK_REMOVE;
    }
    void *tagged = rule ? tagged_string(match->value) : NULL;
    if (tagged) {
        json_t *digest = digest_of(pass, tree_bytes(json_object_iter_value(tagged)));
        match->replacement =
            digest ? json_pack("{s:o}", json_object_iter_key(tagged), digest) : NULL;
    } else if (json_is_string(match->value)) {
        const struct bytes text = tree_bytes(match->value);
        match->replacement = rule ? digest_of(pass, text) : mask_of(pass, text);
        pass->has_placeholders |= lookalikes_is_placeholder(match->place->key, text) &&
                                  lookalikes_is_dump(match->parent->value);
    } else {
        return WALK_INTO;
    }
    if (match->replacement)
        note_step(pass, list_name(LIST_SECRETS), match->place, NULL, match->replacement);
    return WALK_PAST;
}

void rules_hide_secrets(struct pass *pass)
{
    run(pass, LIST_SECRETS,
        (struct walk){.visit = hide_secret,
                      .wants = may_be_secret,
                      .accepts = suits_secret,
                      .visits_all = true});
}

/* The budget */

static double amount_of(const json_t *value)
{
    const struct bytes text = tree_bytes(value);
    if (text.size && text.size <= LONGEST_BUDGET && strspn(text.data, "0123456789") == text.size)
        return strtod(text.data, NULL);
    return json_number_value(value);
}

static bool is_amount(const json_t *value)
{
    return amount_of(value) > 0;
}

struct budget_search {
    struct pass *pass;
    const struct target *first;
};

static bool is_budget_in_force(void *context, const void *rule, const json_t *value)
{
    (void)value;
    const struct budget_search *search = context;
    return !waiver_holds(&((const struct rule *)rule)->unless, search->pass->config);
}

static enum walk_action find_budget(void *context, struct match *match)
{
    struct budget_search *search = context;
    if (!search->first || match->target->rank < search->first->rank)
        search->first = match->target;
    return WALK_PAST;
}

static enum walk_action take_budget(void *context, struct match *match)
{
    struct budget_search *search = context;
    if (match->target != search->first)
        return WALK_PAST;
    search->pass->budget = (struct budget){match_rule(match)->budget.unit, amount_of(match->value)};
    return take(search->pass, LIST_BUDGET, match);
}

static enum walk_action take_overridden(void *context, struct match *match)
{
    return take(context, LIST_BUDGET, match);
}

/* A default holds only if its field is absent, and the config gives no budget in another way. */
static struct budget default_budget(const struct pass *pass)
{
    const struct rule_list *list = &pass->ruleset->lists[LIST_BUDGET];
    for (size_t i = 0; i < list->count; i++) {
        const struct rule *rule = list->rules[i];
        bool holds = rule->budget.fallback > 0 && !waiver_holds(&rule->unless, pass->config);
        for (size_t at = 0; holds && at < rule->fields.count; at++)
            holds = !path_get(&rule->fields.items[at], pass->config);
        if (holds && !lookalikes_have_budget(pass->config))
            return (struct budget){rule->budget.unit, rule->budget.fallback};
    }
    return (struct budget){UNIT_NONE, 0};
}

static void run_budget(struct pass *pass)
{
    struct budget_search search = {pass, NULL};
    run(pass, LIST_BUDGET,
        (struct walk){&search, find_budget, .wants = is_amount, .accepts = is_budget_in_force});
    if (!search.first) {
        pass->budget = default_budget(pass);
        return;
    }
    run(pass, LIST_BUDGET,
        (struct walk){&search, take_budget, .wants = is_amount, .accepts = is_budget_in_force});
    /* A reference could still read what the budget overrides. */
    const struct rule *rule = search.first->rule;
    if (!pass->has_references)
        patterns_walk(&rule->budget.overrides, pass->config,
                      &(struct walk){pass, .visit = take_overridden});
}

/* Clearing */

struct clearing {
    struct pass *pass;
    const struct rule *waived[RULESET_MAX_CONDITIONAL]; /* as the config was before any removal */
    size_t waived_count;
    json_t *words; /* of the references that would remain */
    bool is_named; /* one of them names a field that would go */
};

static bool is_in_force(void *context, const void *rule, const json_t *value)
{
    (void)value;
    const struct clearing *clearing = context;
    for (size_t i = 0; i < clearing->waived_count; i++)
        if (clearing->waived[i] == rule)
            return false;
    return true;
}

static enum walk_action collect_words(void *context, struct match *match)
{
    const struct clearing *clearing = context;
    if (match->target)
        return WALK_PAST;
    if (json_is_string(match->value))
        references_collect(tree_bytes(match->value), clearing->words);
    return WALK_INTO;
}

/* An element goes by the key of its array, which `note` marks as looked up. */
static enum walk_action find_named(void *context, struct match *match)
{
    struct clearing *clearing = context;
    struct match *field = match;
    while (!field->place->key)
        field = field->parent;
    clearing->is_named = !field->note && references_name(clearing->words, field->place->key);
    field->note = field;
    if (!clearing->is_named)
        return WALK_INTO;
    note_step(clearing->pass, "reference", match->place, match->value, match->value);
    return WALK_STOP;
}

static enum walk_action take_cleared(void *context, struct match *match)
{
    return take(((struct clearing *)context)->pass, LIST_CLEAR, match);
}

static void run_clear(struct pass *pass)
{
    struct clearing clearing = {.pass = pass};
    const struct rule_list *list = &pass->ruleset->lists[LIST_CLEAR];
    for (size_t i = 0; i < list->count; i++)
        if (waiver_holds(&list->rules[i]->unless, pass->config))
            clearing.waived[clearing.waived_count++] = list->rules[i];

    if (pass->has_references) {
        clearing.words = scope_json(pass->scope, json_object());
        run(pass, LIST_CLEAR,
            (struct walk){&clearing, collect_words, .accepts = is_in_force, .visits_all = true});
        run(pass, LIST_CLEAR, (struct walk){&clearing, find_named, .accepts = is_in_force});
    }
    if (!clearing.is_named)
        run(pass, LIST_CLEAR, (struct walk){&clearing, take_cleared, .accepts = is_in_force});
}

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
    note_step(pass, list_name(LIST_COUNT_OR_FRACTION), place, value, marked);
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
        run(pass, LIST_COUNT_OR_FRACTION,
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
        note_step(context, list_name(LIST_UNORDERED), match->place, match->value, sorted);
        match->replacement = json_incref(sorted);
    }
    return WALK_PAST;
}

static void run_unordered(struct pass *pass)
{
    run(pass, LIST_UNORDERED,
        (struct walk){.visit = sort_set, .wants = has_order, .is_deepest_first = true});
}

/* Defaults */

static enum walk_action take_default(void *context, struct match *match)
{
    if (!match->place->key || !tree_equal(match->value, match_rule(match)->source))
        return WALK_PAST;
    return take(context, LIST_DEFAULTS, match);
}

void rules_normalize(struct pass *pass)
{
    run_budget(pass);
    run_clear(pass);
    rules_mark_fractions(pass);
    run_unordered(pass);
    run(pass, LIST_DEFAULTS, (struct walk){.visit = take_default, .is_deepest_first = true});
    /* Again, so that a field at its default has no say in the order. */
    run_unordered(pass);
}

/* The encoder's fields */

static enum walk_action move_field(void *context, struct match *match)
{
    const struct pass *encoder = context;
    json_object_set_nocheck(encoder->config, match->place->key, match->value);
    return WALK_REMOVE;
}

/* Whether the top-level key that a pointer begins with is the encoder's. */
static bool is_for_encoder(const struct pass *pass, const char *pointer)
{
    SCOPE(scope);
    const struct place *place = PLACE_KEY(NULL, pointer_next_key(&scope, &pointer));
    const struct rule_list *list = &pass->ruleset->lists[LIST_ENCODER];
    for (size_t i = 0; i < list->count; i++)
        if (segment_matches(list->rules[i]->fields.items->segments, place, NULL))
            return true;
    return false;
}

struct pass rules_split_encoder(struct pass *pass)
{
    struct pass encoder = *pass;
    encoder.config = scope_json(pass->scope, json_object());
    encoder.taken = NULL;
    encoder.pointer = (struct buffer){0};
    run(pass, LIST_ENCODER, (struct walk){&encoder, .visit = move_field});

    const char *pointer;
    json_t *value;
    void *next;
    json_object_foreach_safe (pass->taken, next, pointer, value) {
        if (is_for_encoder(pass, pointer)) {
            keep_taken(&encoder, pointer, value);
            json_object_del(pass->taken, pointer);
        }
    }
    return encoder;
}

/* Values that lie elsewhere */

struct inspection {
    const struct pass *pass;
    const struct elsewhere *elsewhere;
    struct error *err;
    bool is_refused;
};

static enum walk_action inspect_string(void *context, struct match *match)
{
    struct inspection *inspection = context;
    const struct pass *pass = inspection->pass;
    const struct bytes text = tree_bytes(match->value);
    const char *source = references_source(text, match->place, pass->config, inspection->elsewhere);
    if (source)
        error_at(inspection->err, pass_place(pass, match->place),
                 "a ${...} here takes its value from %s, which expid cannot see; resolve the "
                 "config first, as OmegaConf.to_container(config, resolve=True) does",
                 source);
    else if (pass->has_placeholders && lookalikes_is_placeholder(match->place->key, text))
        error_at(inspection->err, pass_place(pass, match->place),
                 "TrainingArguments.to_dict() writes this in place of any value, so that different "
                 "values would get one ID; send the real one, args.%.64s, or if this is it, send "
                 "it in an array",
                 match->place->key);
    else
        return WALK_PAST;
    inspection->is_refused = true;
    return WALK_STOP;
}

bool rules_check_resolved(const struct pass *pass, const struct elsewhere *elsewhere,
                          struct error *err)
{
    struct inspection inspection = {pass, elsewhere, err, false};
    if (pass->has_references || pass->has_placeholders)
        walk_strings(pass->config, inspect_string, &inspection);
    return !inspection.is_refused;
}
