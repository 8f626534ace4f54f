#include "identity/facets.h"

#include "config/canonical.h"
#include "identity/profile.h"

/*
 * A facet's part of a config has the config's shape, except that each element of an array becomes
 * [position, value], so that leaving one out does not move the next.
 */
struct pruning {
    json_t *root;
    bool is_rest; /* keep what does not match */
};

/* Takes over the reference to `value`. */
static void attach(const struct pruning *pruning, struct match *match, json_t *value)
{
    struct match *parent = match->parent;
    if (parent->parent && !parent->note) {
        parent->note = json_is_array(parent->value) ? json_array() : json_object();
        attach(pruning, parent, parent->note);
    }
    json_t *container = parent->parent ? parent->note : pruning->root;
    if (match->place->key)
        json_object_set_new_nocheck(container, match->place->key, value);
    else
        json_array_append_new(container,
                              json_pack("[I, o]", (json_int_t)match->place->index, value));
}

static bool is_selected(const struct match *match)
{
    while (match && !match->target)
        match = match->parent;
    return match != NULL;
}

static enum walk_action prune(void *context, struct match *match)
{
    const struct pruning *pruning = context;
    if (pruning->is_rest && match->target)
        return WALK_PAST;
    const bool is_leaf = json_object_size(match->value) + json_array_size(match->value) == 0;
    if (is_leaf && (pruning->is_rest || is_selected(match)))
        attach(pruning, match, json_incref(match->value));
    return WALK_INTO;
}

static void add_facet(json_t *facets, const char *name, const struct patterns *patterns,
                      bool is_rest, const json_t *config)
{
    SCOPE(scope);
    struct pruning pruning = {scope_json(&scope, json_object()), is_rest};
    patterns_walk(patterns, (json_t *)config, &(struct walk){&pruning, prune, .visits_all = true});

    struct buffer out = {.scope = &scope};
    write_object(&out, NULL);
    write_tree(&out, "config", pruning.root);
    write_text(&out, "facet", name);
    write_object_end(&out);
    const struct id id = id_of(buffer_bytes(&out));
    json_object_set_new(facets, name, json_string(id_hex(&id).text));
}

json_t *facets_of(struct scope *scope, const struct profile *profile, const json_t *config)
{
    const struct ruleset *ruleset = profile_rules(profile, "model");
    const struct rule_list *list = &ruleset->lists[LIST_FACETS];
    if (list->count == 0)
        return NULL;
    json_t *facets = scope_json(scope, json_object());
    for (size_t i = 0; i < list->count; i++)
        add_facet(facets, list->rules[i]->key, &ruleset->facets[i], false, config);
    add_facet(facets, "rest", &list->patterns, true, config);
    return facets;
}
