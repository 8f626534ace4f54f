#include "reuse/keys/rewriting.h"

#include "config/canonical.h"

#include <stdlib.h>

/* Fields and values go by number. The values that equations name are numbered from 1. */
enum {
    ABSENT = 0,
    UNSET = -1, /* the equation at hand does not mention the field */
    ANY = -2,   /* in a rule, any value; in a model, one that no equation names */
};

enum {
    MOST_RULES = 10000,
    MOST_ATTEMPTS = 100 * 1000 * 1000 /* to match a rule, which takes some nanoseconds */
};

struct term {
    size_t field;
    int from;
    int to;
};

/* An equation has the same form, but its sides are in no order. */
struct rule {
    struct term *terms; /* of a rule: in the order of their fields */
    size_t count;
    struct bytes trail;
};

struct rewriting {
    struct scope *scope;
    json_t *field_numbers; /* by name */
    json_t *value_numbers; /* by canonical text */
    struct buffer values;  /* of const json_t *, by number */
    struct buffer equations;
    struct buffer rules;
    size_t attempts;
};

static size_t rule_count(const struct buffer *rules)
{
    return rules->size / sizeof(struct rule);
}

static struct rule rule_at(const struct buffer *rules, size_t index)
{
    return ((const struct rule *)rules->data)[index];
}

static size_t field_count(const struct rewriting *rewriting)
{
    return json_object_size(rewriting->field_numbers);
}

struct rewriting *rewriting_new(struct scope *scope)
{
    struct rewriting *rewriting = SCOPE_NEW(scope, struct rewriting);
    *rewriting = (struct rewriting){scope,
                                    scope_json(scope, json_object()),
                                    scope_json(scope, json_object()),
                                    .values.scope = scope,
                                    .equations.scope = scope,
                                    .rules.scope = scope};
    buffer_append(&rewriting->values, &(const json_t *){NULL}, sizeof(json_t *));
    return rewriting;
}

static int find_value(const struct rewriting *rewriting, const json_t *value)
{
    SCOPE(scope);
    if (!value)
        return ABSENT;
    const json_t *number =
        json_object_get(rewriting->value_numbers, canonical_bytes(&scope, value).data);
    return number ? (int)json_integer_value(number) : ANY;
}

static int number_value(struct rewriting *rewriting, const json_t *value)
{
    SCOPE(scope);
    if (find_value(rewriting, value) == ANY) {
        json_object_set_new_nocheck(
            rewriting->value_numbers, canonical_bytes(&scope, value).data,
            json_integer((json_int_t)(rewriting->values.size / sizeof(json_t *))));
        buffer_append(&rewriting->values, (const void *)&value, sizeof(json_t *));
    }
    return find_value(rewriting, value);
}

static size_t number_field(struct rewriting *rewriting, const char *name)
{
    if (!json_object_get(rewriting->field_numbers, name))
        json_object_set_new_nocheck(rewriting->field_numbers, name,
                                    json_integer((json_int_t)field_count(rewriting)));
    return (size_t)json_integer_value(json_object_get(rewriting->field_numbers, name));
}

static struct bytes keep_trail(struct scope *scope, struct bytes trail)
{
    return (struct bytes){scope_text(scope, trail), trail.size};
}

void rewriting_add(struct rewriting *rewriting, const struct equated *fields, size_t count,
                   struct bytes trail)
{
    const struct rule equation = {SCOPE_ARRAY(rewriting->scope, struct term, count), count,
                                  keep_trail(rewriting->scope, trail)};
    for (size_t i = 0; i < count; i++) {
        struct term *term = &equation.terms[i];
        term->field = number_field(rewriting, fields[i].name);
        term->from = fields[i].left_is_any ? ANY : number_value(rewriting, fields[i].left);
        term->to = number_value(rewriting, fields[i].right);
    }
    buffer_append(&rewriting->equations, &equation, sizeof equation);
}

/* Applying the rules. A state has a value's number for each field. */

static bool applies(struct rule rule, const int *state)
{
    for (const struct term *term = rule.terms; term < rule.terms + rule.count; term++) {
        const int value = state[term->field];
        if (term->from == ANY ? value == ABSENT || value == UNSET : value != term->from)
            return false;
    }
    return true;
}

/*
 * `originals` has a model's values, or is NULL. Two models that drop different values of a field
 * have not taken the same step, so the step is marked with the value.
 */
static void apply(struct rule rule, int *state, const json_t *const *originals,
                  struct buffer *trail)
{
    const size_t start = trail->size;
    buffer_add_bytes(trail, rule.trail);
    for (const struct term *term = rule.terms; term < rule.terms + rule.count; term++) {
        state[term->field] = term->to;
        if (term->from != ANY || !originals || !originals[term->field])
            continue;
        SCOPE(scope);
        const struct id digest = id_of(canonical_bytes(&scope, originals[term->field]));
        for (size_t at = start; at < trail->size; at += sizeof(struct step)) {
            struct step *step = (struct step *)(trail->data + at);
            memcpy(step->value, digest.digest, sizeof step->value);
        }
    }
}

/* Newer rules lead to older ones, so they go first. Returns how many matches were attempted. */
static size_t reduce(const struct rewriting *rewriting, int *state, const json_t *const *originals,
                     struct buffer *trail)
{
    size_t attempts = 0;
    for (bool has_changed = true; has_changed; attempts += rule_count(&rewriting->rules)) {
        has_changed = false;
        for (size_t i = rule_count(&rewriting->rules); i--;) {
            if (applies(rule_at(&rewriting->rules, i), state)) {
                apply(rule_at(&rewriting->rules, i), state, originals, trail);
                has_changed = true;
            }
        }
    }
    return attempts;
}

void rewriting_apply(const struct rewriting *rewriting, json_t *fields, struct buffer *trail)
{
    SCOPE(scope);
    int *state = SCOPE_ARRAY(&scope, int, field_count(rewriting));
    const json_t **originals = SCOPE_ARRAY(&scope, const json_t *, field_count(rewriting));
    const char *name;
    json_t *number;
    json_object_foreach (rewriting->field_numbers, name, number) {
        const json_int_t field = json_integer_value(number);
        originals[field] = json_object_get(fields, name);
        state[field] = find_value(rewriting, originals[field]);
    }

    reduce(rewriting, state, originals, trail);
    json_object_foreach (rewriting->field_numbers, name, number) {
        const int value = state[json_integer_value(number)];
        if (value == ABSENT)
            json_object_del(fields, name);
        else if (value != ANY)
            json_object_set_new_nocheck(fields, name,
                                        json_deep_copy(((json_t **)rewriting->values.data)[value]));
    }
}

/* Making the rules. */

static int *new_state(const struct rewriting *rewriting, struct scope *scope)
{
    int *state = SCOPE_ARRAY(scope, int, field_count(rewriting));
    for (size_t field = 0; field < field_count(rewriting); field++)
        state[field] = UNSET;
    return state;
}

/* A field that may hold any value on both sides is no condition, and is left out. */
static void add_rule(struct rewriting *rewriting, const int *from, const int *to,
                     struct bytes trail)
{
    struct buffer terms = {.scope = rewriting->scope};
    for (size_t field = 0; field < field_count(rewriting); field++)
        if (from[field] != UNSET && to[field] != ANY)
            buffer_append(&terms, &(struct term){field, from[field], to[field]},
                          sizeof(struct term));
    const struct rule rule = {(struct term *)terms.data, terms.size / sizeof(struct term),
                              keep_trail(rewriting->scope, trail)};
    buffer_append(&rewriting->rules, &rule, sizeof rule);
}

/* Adds what rules are needed for two states, which set the same fields, to reach one form. */
static void join(struct rewriting *rewriting, int *left, int *right, struct buffer *trail)
{
    SCOPE(scope);
    const size_t count = field_count(rewriting);
    rewriting->attempts +=
        count + reduce(rewriting, left, NULL, trail) + reduce(rewriting, right, NULL, trail);

    /* If only one side may hold any value in a field, then the field does not matter there. */
    for (size_t field = 0; field < count; field++) {
        if ((left[field] == ANY) == (right[field] == ANY))
            continue;
        int *side = left[field] == ANY ? left : right;
        int *before = memcpy(new_state(rewriting, &scope), side, count * sizeof *side);
        side[field] = ABSENT;
        add_rule(rewriting, before, side, trail_finish(trail));
        join(rewriting, left, right, trail);
        return;
    }
    for (size_t field = 0; field < count; field++) {
        if (left[field] != right[field]) {
            const bool is_left_larger = left[field] > right[field];
            add_rule(rewriting, is_left_larger ? left : right, is_left_larger ? right : left,
                     trail_finish(trail));
            return;
        }
    }
}

/* Whether both rules can apply to one model, and one changes a field that the other looks at. */
static bool interfere(struct rule a, struct rule b)
{
    bool changes_shared_field = false;
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        const struct term x = a.terms[i];
        const struct term y = b.terms[j];
        i += x.field <= y.field;
        j += y.field <= x.field;
        if (x.field != y.field)
            continue;
        if (x.from != y.from && x.from != ANY && y.from != ANY)
            return false;
        changes_shared_field |= x.from != x.to || y.from != y.to;
    }
    return changes_shared_field;
}

/* Takes the least that a model must have for both rules to apply, and joins their outcomes. */
static void join_outcomes(struct rewriting *rewriting, const struct rule pair[2])
{
    SCOPE(scope);
    struct buffer trail = {.scope = &scope};
    int *outcomes[2];
    for (size_t side = 0; side < 2; side++) {
        int *state = outcomes[side] = new_state(rewriting, &scope);
        for (const struct rule *rule = pair; rule < pair + 2; rule++)
            for (const struct term *term = rule->terms; term < rule->terms + rule->count; term++)
                if (state[term->field] < ABSENT)
                    state[term->field] = term->from;
        apply(pair[side], state, NULL, &trail);
    }
    join(rewriting, outcomes[0], outcomes[1], &trail);
}

static void join_sides(struct rewriting *rewriting, struct rule equation)
{
    SCOPE(scope);
    struct buffer trail = {.scope = &scope};
    int *left = new_state(rewriting, &scope);
    int *right = new_state(rewriting, &scope);
    for (size_t i = 0; i < equation.count; i++) {
        left[equation.terms[i].field] = equation.terms[i].from;
        right[equation.terms[i].field] = equation.terms[i].to;
    }
    buffer_add_bytes(&trail, equation.trail);
    join(rewriting, left, right, &trail);
}

bool rewriting_complete(struct rewriting *rewriting)
{
    const struct buffer *rules = &rewriting->rules;
    for (size_t i = 0; i < rule_count(&rewriting->equations); i++)
        join_sides(rewriting, rule_at(&rewriting->equations, i));

    for (size_t newer = 0; newer < rule_count(rules); newer++) {
        for (size_t older = 0; older < newer; older++) {
            const struct rule pair[] = {rule_at(rules, older), rule_at(rules, newer)};
            if (interfere(pair[0], pair[1]))
                join_outcomes(rewriting, pair);
            if (++rewriting->attempts > MOST_ATTEMPTS || rule_count(rules) > MOST_RULES)
                return false;
        }
    }
    return true;
}
