/*
 * A revision of a profile must not change the ID of any request that has been registered under it,
 * or that request would no longer find its results. Many requests can lead to one node, and only
 * the first is kept. So these checks must hold for every request that the old rules could have
 * reduced to a stored config, and not only for the one on record.
 */
#include "identity/profile/revision.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/ignore.h"
#include "identity/rules/rules.h"

#include <stdlib.h>

static bool is_same_rule(const struct rule *a, const struct rule *b)
{
    return (!a->key || strcmp(a->key, b->key) == 0) && tree_equal(a->source, b->source);
}

/* Where `rule` is in the list, or else the list's count. */
static size_t position_in(const struct rule_list *list, const struct rule *rule)
{
    size_t at = 0;
    while (at < list->count && !is_same_rule(rule, list->rules[at]))
        at++;
    return at;
}

/* Where two lists first differ; SIZE_MAX if they do not. */
static size_t first_difference(const struct rule_list *a, const struct rule_list *b)
{
    size_t at = 0;
    while (at < a->count && at < b->count && is_same_rule(a->rules[at], b->rules[at]))
        at++;
    return at == a->count && at == b->count ? SIZE_MAX : at;
}

static bool refuse(const struct place *place, const char *fault, struct error *err)
{
    error_fill(
        err, ERROR_CONFLICT,
        "%s, which could change the IDs of what is stored; save the profile under a new name",
        fault);
    return place_blame(err, place);
}

/* A default such as [0.9, 0.999] is compared whole, so no new rule may reach into it. */
static bool check_addition(const struct ruleset *before, const struct ruleset *after,
                           enum list list, size_t position, struct error *err)
{
    const struct rule *added = after->lists[list].rules[position];
    const struct rule_list *defaults = &before->lists[LIST_DEFAULTS];
    for (size_t i = 0; i < defaults->count; i++) {
        const struct rule *old = defaults->rules[i];
        const bool has_inside = json_object_size(old->source) + json_array_size(old->source) > 0;
        for (size_t at = 0; has_inside && at < added->fields.count; at++)
            if (path_may_enter(&added->fields.items[at], old->fields.items))
                return refuse(RULE_PLACE(added, list), "this may reach into a default's value",
                              err);
        if (list == LIST_DEFAULTS && path_may_overlap(added->fields.items, old->fields.items) &&
            !tree_equal(added->source, old->source) &&
            position < position_in(&after->lists[list], old))
            return refuse(RULE_PLACE(added, list), "this overrides another default", err);
    }
    return true;
}

/* Of the defaults that may name one field the first wins, so those must keep their order. */
static bool keeps_precedence(const struct rule_list *was, const struct rule_list *is, size_t at)
{
    const struct rule *rule = was->rules[at];
    for (size_t i = 0; i < at; i++)
        if (path_may_overlap(rule->fields.items, was->rules[i]->fields.items) &&
            position_in(is, was->rules[i]) > position_in(is, rule) &&
            !tree_equal(rule->source, was->rules[i]->source))
            return false;
    return true;
}

static bool check_growth(const struct ruleset *before, const struct ruleset *after, enum list list,
                         struct error *err)
{
    const struct rule_list *was = &before->lists[list];
    const struct rule_list *is = &after->lists[list];
    for (size_t i = 0; i < was->count; i++) {
        if (position_in(is, was->rules[i]) == is->count)
            return refuse(RULE_PLACE(was->rules[i], list), "this rule was changed or dropped", err);
        if (list == LIST_DEFAULTS && !keeps_precedence(was, is, i))
            return refuse(RULE_PLACE(was->rules[i], list), "this now overrides another", err);
    }
    for (size_t i = 0; i < is->count; i++)
        if (position_in(was, is->rules[i]) == was->count &&
            !check_addition(before, after, list, i, err))
            return false;
    return true;
}

static bool has_no_rules(const json_t *section)
{
    const char *key;
    json_t *list;
    json_object_foreach ((json_t *)section, key, list)
        if (json_is_string(list) || json_array_size(list) + json_object_size(list) > 0)
            return false;
    return true;
}

json_t *revision_keep_ids(struct scope *scope, const json_t *before, const json_t *after)
{
    json_t *copy = scope_json(scope, json_deep_copy(after)), *section;
    const char *kind;
    json_object_foreach (before ? member_get(copy, "kinds") : NULL, kind, section) {
        const json_t *old = member_get(member_get(before, "kinds"), kind);
        if (json_object_size(section) == 1 && json_array_size(member_get(section, "secrets")) > 0 &&
            (has_no_rules(old) || member_bool(old, "keeps_ids", false)))
            json_object_set_new(section, "keeps_ids", json_true());
    }
    return copy;
}

/* A new secrets rule changes the IDs only of requests whose secret would have been stored. An entry
 * with several fields may also gain more. */
static bool covers_secret(const struct rule *now, const struct rule *old)
{
    if (is_same_rule(now, old))
        return true;
    if (old->secret.prefix || old->secret.parameters.count ||
        now->secret.digests != old->secret.digests ||
        now->secret.suspicion != old->secret.suspicion)
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < old->fields.count && kept == i; i++)
        for (size_t at = 0; at < now->fields.count && kept == i; at++)
            kept += strcmp(now->fields.items[at].text, old->fields.items[i].text) == 0;
    return kept == old->fields.count;
}

static bool check_secrets(const struct rule_list *was, const struct rule_list *is,
                          struct error *err)
{
    for (size_t i = 0; i < was->count; i++) {
        size_t at = 0;
        while (at < is->count && !covers_secret(is->rules[at], was->rules[i]))
            at++;
        if (at == is->count)
            return refuse(RULE_PLACE(was->rules[i], LIST_SECRETS),
                          "this rule was changed or dropped", err);
    }
    return true;
}

static bool check_kind(const struct profile *before, const struct profile *after, const char *kind,
                       struct error *err)
{
    const struct ruleset *was = profile_rules(before, kind);
    const struct ruleset *is = profile_rules(after, kind);
    const struct place *place = PLACE_KEY(PLACE_KEY(NULL, "kinds"), kind);
    if (strcmp(was->name, is->name) != 0)
        return refuse(place, "this kind gets its first rule here or loses its last", err);
    SCOPE(scope);
    const char *conflict = schema_conflict(&scope, was->schema, is->schema);
    if (conflict)
        return refuse(PLACE_KEY(place, "schema"), conflict, err);

    if (!check_secrets(&was->lists[LIST_SECRETS], &is->lists[LIST_SECRETS], err))
        return false;
    for (enum list list = LIST_SECRETS + 1; list < LIST_SCHEDULE; list++) {
        if (first_difference(&was->lists[list], &is->lists[list]) == SIZE_MAX)
            continue;
        if (list != LIST_CLEAR && list != LIST_DEFAULTS)
            return refuse(PLACE_KEY(place, list_name(list)), "these rules have changed", err);
        if (!check_growth(was, is, list, err))
            return false;
    }
    return true;
}

static bool check_profile(const struct profile *before, const struct profile *after,
                          struct error *err)
{
    if (!check_kind(before, after, "*", err))
        return false;
    for (size_t i = 0; i < before->kind_count; i++)
        if (!check_kind(before, after, before->kinds[i].kind, err))
            return false;
    for (size_t i = 0; i < after->kind_count; i++)
        if (!check_kind(before, after, after->kinds[i].kind, err))
            return false;
    return true;
}

/* Steps through `before` and the profiles that extend it, giving each as it was and as it is now.
 */
static bool next_descendant(const struct profile *before, const struct profile *after,
                            size_t *index, const struct profile **was, const struct profile **is)
{
    while ((*was = catalog_nth(before->catalog, (*index)++)))
        if (profile_extends(*was, before->name) &&
            (*is = catalog_find(after->catalog, (*was)->name)))
            return true;
    return false;
}

bool revision_check(const struct profile *before, const struct profile *after, struct error *err)
{
    if (before->parent && after->parent && strcmp(before->parent->name, after->parent->name) != 0)
        return refuse(PLACE_KEY(NULL, "extends"), "this names another profile than before", err);
    if (!check_profile(before, after, err))
        return false;
    const struct profile *was;
    const struct profile *is;
    for (size_t i = 0; next_descendant(before, after, &i, &was, &is);)
        if (was != before && !check_profile(was, is, err))
            return error_wrap(err, "in the profile '%s', which extends it", was->name);
    return true;
}

static bool list_differs(const struct profile *before, const struct profile *after,
                         const char *kind, enum list list)
{
    return first_difference(&profile_rules(before, kind)->lists[list],
                            &profile_rules(after, kind)->lists[list]) != SIZE_MAX;
}

bool revision_adds_rules(const struct profile *before, const struct profile *after)
{
    for (size_t i = 0; i <= after->kind_count; i++) {
        const char *kind = i < after->kind_count ? after->kinds[i].kind : "*";
        if (list_differs(before, after, kind, LIST_CLEAR) ||
            list_differs(before, after, kind, LIST_DEFAULTS))
            return true;
    }
    return false;
}

bool revision_changes_facets(const struct profile *before, const struct profile *after)
{
    return list_differs(before, after, "model", LIST_FACETS);
}

struct probe {
    struct scope *scope;
    const struct rule_list *clear;
    const char *pointer; /* of the first field that is touched */
};

static enum walk_action touch(void *context, struct match *match)
{
    struct probe *probe = context;
    if (!probe->pointer)
        probe->pointer = place_pointer(probe->scope, match->place);
    return WALK_STOP;
}

/* Only a team's rule can have been added by the revision. */
static bool may_be_new(void *context, const void *rule, const json_t *value)
{
    (void)context;
    (void)value;
    return ((const struct rule *)rule)->origin == ORIGIN_TEAM;
}

static bool may_be_new_default(void *context, const void *rule, const json_t *value)
{
    return may_be_new(context, rule, value) &&
           tree_equal(value, ((const struct rule *)rule)->source);
}

/* Whether a reference with these words could name some field that the path matches. */
static bool may_be_named(const struct path *path, const json_t *words)
{
    for (size_t at = path->count; at-- > 0;) {
        const struct segment *segment = &path->segments[at];
        if (segment->kind == SEGMENT_ELEMENT)
            continue;
        if (segment->kind != SEGMENT_KEYS)
            return json_object_size(words) > 0;
        bool may_be_element = false;
        for (size_t i = 0; i < segment->count; i++) {
            if (references_name(words, segment->parts[i]))
                return true;
            may_be_element |= path_key_is_position(segment->parts[i]);
        }
        if (!may_be_element)
            break;
    }
    return false;
}

/* A reference to a newly cleared field would stop all clearing. The stored config need not have
 * that field, since another request that led to this node may have had it. */
static enum walk_action touch_reference(void *context, struct match *match)
{
    const struct probe *probe = context;
    SCOPE(scope);
    json_t *words = scope_json(&scope, json_object());
    references_collect(tree_bytes(match->value), words);
    for (size_t i = 0; json_object_size(words) > 0 && i < probe->clear->count; i++) {
        const struct rule *rule = probe->clear->rules[i];
        for (size_t at = 0; rule->origin == ORIGIN_TEAM && at < rule->fields.count; at++)
            if (may_be_named(&rule->fields.items[at], words))
                return touch(context, match);
    }
    return WALK_PAST;
}

bool revision_touches(struct scope *scope, const struct profile *after, const struct node *node,
                      const char **pointer)
{
    const struct profile *owner = catalog_find(after->catalog, node->rules);
    const struct ruleset *ruleset = profile_rules_of_node(
        owner && profile_extends(owner, after->name) ? owner : after, node->kind);
    if (!ruleset || strcmp(ruleset->name, node->rules) != 0)
        return false;

    struct probe probe = {scope, &ruleset->lists[LIST_CLEAR], NULL};
    patterns_walk(&probe.clear->patterns, node->config,
                  &(struct walk){&probe, touch, .accepts = may_be_new, .is_loose = true});
    patterns_walk(&ruleset->lists[LIST_DEFAULTS].patterns, node->config,
                  &(struct walk){&probe, touch, .accepts = may_be_new_default, .is_loose = true});
    walk_strings(node->config, touch_reference, &probe);
    *pointer = probe.pointer;
    return probe.pointer != NULL;
}

static void restore(json_t *config, const char *pointer, const json_t *value)
{
    SCOPE(scope);
    json_t *parent = config;
    const char *key = pointer_next_key(&scope, &pointer);
    for (; *pointer; key = pointer_next_key(&scope, &pointer))
        parent = json_is_array(parent) ? json_array_get(parent, strtoul(key, NULL, 10))
                                       : json_object_get(parent, key);
    if (json_is_array(parent))
        json_array_insert_new(parent, strtoul(key, NULL, 10), json_deep_copy(value));
    else if (!json_object_get(parent, key))
        json_object_set_new(parent, key, json_deep_copy(value));
}

static int compare_pointers(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* The config with `taken` put back. Sorted by version order, the pointers give each object before
 * its members, and the elements of an array by position. */
static json_t *as_sent(struct scope *scope, const struct node *node)
{
    json_t *config = scope_json(scope, json_deep_copy(node->config));
    const char **pointers = SCOPE_ARRAY(scope, const char *, json_object_size(node->taken));
    size_t count = 0;
    for (void *at = json_object_iter(node->taken); at; at = json_object_iter_next(node->taken, at))
        pointers[count++] = json_object_iter_key(at);
    qsort(pointers, count, sizeof *pointers, compare_pointers);
    for (size_t i = 0; i < count; i++)
        restore(config, pointers[i], json_object_get(node->taken, pointers[i]));
    return config;
}

static const struct node *redo(struct scope *scope, const struct profile *draft,
                               const struct node *node, bool has_lost_order)
{
    const struct ruleset *ruleset = profile_rules_of_node(draft, node->kind);
    if (!ruleset)
        return node;
    struct pass pass = {scope, ruleset, as_sent(scope, node), .is_stored = true,
                        .has_lost_order = has_lost_order};
    rules_hide_secrets(&pass);
    const struct elsewhere elsewhere = {.is_corpus = strcmp(node->kind, "model") == 0};
    struct error err;
    if (!ignore_prepare(&pass, elsewhere.is_corpus ? "model" : "config", &err))
        return NULL;
    rules_normalize(&pass);
    if (!rules_check_resolved(&pass, &elsewhere, &err))
        return NULL;

    struct node *redone = SCOPE_NEW(scope, struct node);
    *redone = (struct node){.kind = node->kind,
                            .rules = ruleset->name,
                            .config = pass.config,
                            .parents = node->parents,
                            .taken = pass.taken};
    return redone;
}

const struct node *revision_redo(struct scope *scope, const struct profile *draft,
                                 const struct node *node)
{
    return redo(scope, draft, node, true);
}

json_t *revision_apply(struct scope *scope, const struct profile *draft, const struct node *node)
{
    const struct node *redone = redo(scope, draft, node, false);
    return redone ? redone->config : NULL;
}

bool revision_keeps_budget(const struct profile *before, const struct profile *after,
                           const struct node *model)
{
    SCOPE(scope);
    struct pass old = {&scope, profile_rules(before, model->kind),
                       .config = as_sent(&scope, model)};
    struct pass new = {&scope, profile_rules(after, model->kind), .config = as_sent(&scope, model)};
    rules_take_budget(&old);
    rules_take_budget(&new);
    return budget_equal(old.budget, new.budget) && tree_equal(old.config, new.config);
}
