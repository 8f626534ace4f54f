/* The clear rule: takes out the fields that do not affect the result.
 *
 * A field that counts can take its value from one that does not, as in `data: ${output_dir}/x`.
 * References are hashed as text, so clearing `output_dir` would then give two trainings one ID.
 * So if a reference that would remain names any field that would go, nothing is cleared. */
#include "identity/rules/rules.h"

#include "config/tree.h"

struct clearing {
    struct pass *pass;
    const struct rule *waived[RULESET_MAX_CONDITIONAL]; /* judged before any field is removed */
    size_t waived_count;
    json_t *words; /* of the references that would remain */
    bool is_named; /* one of them names a field that would go */
};

static bool is_in_force(void *context, const void *rule, const json_t *value)
{
    const struct clearing *clearing = context;
    for (size_t i = 0; i < clearing->waived_count; i++)
        if (clearing->waived[i] == rule)
            return false;
    return rule_holds(rule, value, clearing->pass->config);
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

/* A reference names an element by its array's key. `note` is set once that key has been looked up,
 * so that a long key is not read again for each element. */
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
    pass_note_step(clearing->pass, "reference", match->place, match->value, match->value);
    return WALK_STOP;
}

static enum walk_action take_cleared(void *context, struct match *match)
{
    return pass_take(((struct clearing *)context)->pass, LIST_CLEAR, match);
}

bool rules_clear(struct pass *pass)
{
    struct clearing clearing = {.pass = pass};
    const struct rule_list *list = &pass->ruleset->lists[LIST_CLEAR];
    for (size_t i = 0; i < list->count; i++)
        if (waiver_holds(&list->rules[i]->unless, pass->config))
            clearing.waived[clearing.waived_count++] = list->rules[i];

    if (pass->has_references) {
        clearing.words = scope_json(pass->scope, json_object());
        pass_walk(
            pass, LIST_CLEAR,
            (struct walk){&clearing, collect_words, .accepts = is_in_force, .visits_all = true});
        pass_walk(pass, LIST_CLEAR, (struct walk){&clearing, find_named, .accepts = is_in_force});
    }
    if (!clearing.is_named)
        pass_walk(pass, LIST_CLEAR, (struct walk){&clearing, take_cleared, .accepts = is_in_force});
    return !clearing.is_named;
}
