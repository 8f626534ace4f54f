#include "identity/facets.h"

#include "config/canonical.h"
#include "identity/profile/profile.h"

/*
 * A facet's part of a config has the config's shape. An element that is left out becomes null if
 * a later one is kept, so that each keeps its position.
 */

/* Puts `value`, a new reference, at the match's place in `part`. The containers above it are made
 * as needed, and each is remembered in the `note` of its own match. */
static void attach(json_t *part, struct match *match, json_t *value)
{
    struct match *parent = match->parent;
    if (parent->parent && !parent->note) {
        parent->note = json_is_array(parent->value) ? json_array() : json_object();
        attach(part, parent, parent->note);
    }
    json_t *container = parent->parent ? parent->note : part;
    if (match->place->key) {
        json_object_set_new_nocheck(container, match->place->key, value);
        return;
    }
    while (json_array_size(container) < match->place->index)
        json_array_append_new(container, json_null());
    json_array_append_new(container, value);
}

static enum walk_action keep_named(void *context, struct match *match)
{
    attach(context, match, json_incref(match->value));
    return WALK_PAST;
}

static enum walk_action keep_rest(void *context, struct match *match)
{
    if (match->target)
        return WALK_PAST;
    const bool is_leaf = json_object_size(match->value) + json_array_size(match->value) == 0;
    return is_leaf ? keep_named(context, match) : WALK_INTO;
}

static void add_facet(json_t *facets, const char *name, const struct patterns *patterns,
                      bool is_rest, const json_t *config)
{
    SCOPE(scope);
    json_t *part = scope_json(&scope, json_object());
    patterns_walk(patterns, (json_t *)config,
                  &(struct walk){part, is_rest ? keep_rest : keep_named, .visits_all = is_rest});

    struct buffer out = {.scope = &scope};
    write_object(&out, NULL);
    write_tree(&out, "config", part);
    write_text(&out, "facet", name);
    write_object_end(&out);
    const struct id id = id_of(buffer_bytes(&out));
    json_object_set_new_nocheck(facets, name, json_string_nocheck(id_hex(&id).text));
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
