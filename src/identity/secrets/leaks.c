#include "identity/secrets/leaks.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/code.h"
#include "identity/secrets/mask.h"
#include "identity/secrets/suspects.h"

#define MASKED_VALUE "=***"

struct probe {
    const struct rule_list *secrets;
    const char *const *exempt; /* may be NULL */
    struct error *err;
    bool has_failed;
};

/* Takes the text up to the next mask or digest, and drops that. */
static struct bytes take_piece(struct bytes *text)
{
    for (size_t size = 0; size < text->size; size++) {
        struct bytes rest = {text->data + size, text->size - size}, digits;
        struct id digest;
        if (bytes_skip(&rest, MASKED_VALUE) ||
            (bytes_skip(&rest, "sha256:") && bytes_try_take(&rest, ID_DIGITS, &digits) &&
             id_parse(digits, &digest))) {
            const struct bytes piece = {text->data, size};
            *text = rest;
            return piece;
        }
    }
    return bytes_take(text, text->size);
}

/* Checks the text between earlier masks and digests one piece at a time. One may have replaced the
 * `/` that ended a URL's authority, and then a later `@` would look like the end of a password. */
static bool holds_credential(const struct rule_list *secrets, struct bytes text)
{
    SCOPE(scope);
    while (text.size > 0) {
        const struct bytes piece = take_piece(&text);
        if (!bytes_equal(mask_text(&scope, secrets, piece), piece))
            return true;
    }
    return false;
}

/* Whether the text is a placeholder that the rules themselves write: a mask, a fraction or a
 * digest. */
static bool is_placeholder(struct bytes text)
{
    struct id digest;
    return bytes_are(text, "***") || bytes_are(text, "1.0") ||
           (bytes_skip(&text, "sha256:") && id_parse(text, &digest));
}

/* Accepts only rules whose paths name no array position. The rules remove and sort elements, so in
 * a stored config a position may refer to another element than it did. */
static bool names_no_position(void *context, const void *rule, const json_t *value)
{
    (void)context;
    (void)value;
    const struct fields *fields = &((const struct rule *)rule)->fields;
    for (const struct path *path = fields->items; path < fields->items + fields->count; path++)
        for (size_t at = 0; at < path->count; at++)
            for (size_t i = 0; i < path->segments[at].count; i++)
                if (path_key_is_position(path->segments[at].parts[i]))
                    return false;
    return true;
}

static bool is_among(const char *key, const char *const *names)
{
    for (const char *const *name = names; key && name && *name; name++)
        if (strcmp(key, *name) == 0)
            return true;
    return false;
}

/* The rule that says for certain that a field is a secret, or NULL. */
static const struct rule *certain_rule(const struct match *match)
{
    const struct rule *rule = match_rule(match);
    return rule && !rule->secret.suspicion ? rule : NULL;
}

static enum walk_action visit(void *context, struct match *match)
{
    struct probe *probe = context;
    const struct rule *rule = certain_rule(match);
    const struct bytes text = tree_bytes(match->value);
    if (is_placeholder(text) || code_is_entry(match->place, match->value) ||
        is_among(match->place->key, probe->exempt))
        return WALK_PAST;

    probe->has_failed =
        text.data ? rule || holds_credential(probe->secrets, text) : rule && !rule->secret.digests;
    if (!probe->has_failed)
        return WALK_INTO;
    error_at(probe->err, match->place, "carries a credential, which expid never stores");
    return WALK_STOP;
}

/* An error's pointer is relative to `object`. */
static bool check(const struct ruleset *ruleset, json_t *object, const char *const *exempt,
                  struct error *err)
{
    struct probe probe = {&ruleset->lists[LIST_SECRETS], exempt, err, false};
    patterns_walk(
        &probe.secrets->patterns, object,
        &(struct walk){&probe, visit, may_be_secret, names_no_position, .visits_all = true});
    return !probe.has_failed;
}

/* A config with nothing but `value` at `pointer`; or NULL, if no config has such a place. */
static json_t *config_with(struct scope *scope, const char *pointer, json_t *value)
{
    json_t *config = scope_json(scope, json_object());
    json_t *holder = config;
    for (size_t depth = 0; *pointer == '/' && depth < TREE_MAX_DEPTH; depth++) {
        const char *key = pointer_next_key(scope, &pointer);
        json_t *inner = *pointer ? json_object() : json_incref(value);
        json_object_set_new_nocheck(holder, key, inner);
        if (!*pointer)
            return config;
        holder = inner;
    }
    return NULL;
}

static bool check_taken(const struct ruleset *ruleset, json_t *taken, struct error *err)
{
    const char *pointer;
    json_t *value;
    json_object_foreach (taken, pointer, value) {
        SCOPE(scope);
        json_t *config = config_with(&scope, pointer, value);
        if (!config)
            return error_set(err, ERROR_INPUT, "each key must be a JSON Pointer into the config");
        if (!check(ruleset, config, NULL, err))
            return false;
    }
    return true;
}

/* A corpus does not record which profile made it, and profiles may have different secrets rules. So
 * it passes if it passes under any profile. */
static bool check_corpus(const struct catalog *catalog, json_t *config, struct error *err)
{
    const struct profile *profile;
    for (size_t nth = 0; (profile = catalog_nth(catalog, nth)); nth++)
        if (check(profile_rules(profile, "corpus"), config, NULL, err))
            return true;
    return false;
}

static const struct ruleset *default_rules(const struct catalog *catalog)
{
    return &catalog_find(catalog, DEFAULT_PROFILE)->others;
}

static const struct ruleset *rules_of(const struct catalog *catalog, const struct node *node)
{
    const struct profile *profile = catalog_find(catalog, node->rules);
    const struct ruleset *own = profile ? profile_rules_of_node(profile, node->kind) : NULL;
    return own ? own : default_rules(catalog);
}

static bool check_node(const struct catalog *catalog, const struct ruleset *ruleset,
                       const struct node *node, struct error *err)
{
    if (strcmp(node->kind, "corpus") == 0 ? !check_corpus(catalog, node->config, err)
                                          : !check(ruleset, node->config, NULL, err))
        return error_wrap(err, "/config");
    return check_taken(ruleset, node->taken, err) || error_wrap(err, "/taken");
}

/* A profile may have dropped the default's rules, and may have gained its own since. */
bool leaks_check_node(const struct catalog *catalog, const struct node *node, struct error *err)
{
    return check_node(catalog, default_rules(catalog), node, err) ||
           check_node(catalog, rules_of(catalog, node), node, err);
}

bool leaks_check_record(const struct catalog *catalog, json_t *record, const char *const *exempt,
                        struct error *err)
{
    return check(default_rules(catalog), record, exempt, err);
}

/* Cleaning */

struct cleaning {
    struct suspects suspects;
    struct leaks *found;
    const char *member; /* of the node */
    bool has_changed;
};

static struct cleaning cleaning_by(struct scope *scope, const struct ruleset *ruleset,
                                   struct leaks *found)
{
    return (struct cleaning){{scope, &ruleset->lists[LIST_SECRETS], found ? found->texts : NULL},
                             .found = found};
}

static void note(struct cleaning *cleaning, const struct place *place)
{
    struct scope *scope = cleaning->suspects.scope;
    cleaning->has_changed = true;
    if (cleaning->found)
        json_array_append_new(cleaning->found->pointers,
                              json_sprintf("%s%s", cleaning->member, place_pointer(scope, place)));
}

static void add_text(json_t *string, json_t *texts)
{
    json_object_set(texts, json_string_value(string), json_null());
}

static enum walk_action clean_field(void *context, struct match *match)
{
    struct cleaning *cleaning = context;
    const struct suspects *suspects = &cleaning->suspects;
    const struct rule *rule = certain_rule(match);
    const struct bytes text = tree_bytes(match->value);
    if (is_placeholder(text) || code_is_entry(match->place, match->value))
        return WALK_PAST;
    if (rule && !rule->secret.digests) {
        tree_visit_strings(match->value, add_text, suspects->found);
        note(cleaning, match->place);
        return WALK_REMOVE;
    }
    if (!text.data) {
        suspects_enter(match);
        return WALK_INTO;
    }
    const struct bytes masked = holds_credential(suspects->rules, text)
                                    ? mask_text(suspects->scope, suspects->rules, text)
                                    : text;
    const struct bytes clean =
        rule ? suspects_digest(suspects, text) : suspects_digest_field(suspects, match, masked);
    if (clean.data != text.data) {
        match->replacement = json_stringn(clean.data, clean.size);
        note(cleaning, match->place);
    }
    return WALK_PAST;
}

static void clean(struct cleaning *cleaning, json_t *config)
{
    patterns_walk(&cleaning->suspects.rules->patterns, config,
                  &(struct walk){cleaning, clean_field, may_be_secret, names_no_position,
                                 .visits_all = true});
}

static enum walk_action clean_prose(void *context, struct match *match)
{
    static const char *const prose[] = {"note", "reason", "detail", "holder", "content_id", NULL};
    struct cleaning *cleaning = context;
    const struct bytes text = tree_bytes(match->value);
    const struct bytes clean =
        is_among(match->place->key, prose) ? suspects_digest_text(&cleaning->suspects, text) : text;
    if (clean.data != text.data) {
        match->replacement = json_stringn(clean.data, clean.size);
        note(cleaning, match->place);
    }
    return WALK_PAST;
}

/* What is at the pointer in a config from config_with, or NULL if that has been removed. */
static json_t *value_at(struct scope *scope, json_t *config, const char *pointer)
{
    while (config && *pointer)
        config = json_object_get(config, pointer_next_key(scope, &pointer));
    return config;
}

void leaks_clean_node(struct scope *scope, const struct catalog *catalog, struct node *node,
                      struct leaks *found)
{
    const struct profile *profile = catalog_find(catalog, node->rules);
    const bool is_corpus = strcmp(node->kind, "corpus") == 0;
    if (!profile || !(is_corpus || profile_rules_of_node(profile, node->kind)))
        return;
    struct cleaning cleaning = cleaning_by(scope, rules_of(catalog, node), found);
    json_t *config = scope_json(scope, json_deep_copy(node->config)), *value;
    cleaning.member = "/config";
    /* A corpus does not record whose rules made it, so only suspects are looked for. */
    if (is_corpus)
        walk_strings(config, clean_prose, &cleaning);
    else
        clean(&cleaning, config);
    if (cleaning.has_changed) {
        node->config = config;
        node_seal_redacted(scope, node);
    }

    json_t *taken = scope_json(scope, json_object());
    const char *pointer;
    cleaning.member = "/taken";
    cleaning.has_changed = false;
    json_object_foreach (node->taken, pointer, value) {
        json_t *holder = config_with(scope, pointer, scope_json(scope, json_deep_copy(value)));
        if (holder)
            clean(&cleaning, holder);
        json_object_set(taken, pointer, holder ? value_at(scope, holder, pointer) : value);
    }
    if (cleaning.has_changed)
        node->taken = taken;
}

void leaks_clean_prose(const struct catalog *catalog, json_t *record, struct leaks *found)
{
    SCOPE(scope);
    struct cleaning cleaning = cleaning_by(&scope, default_rules(catalog), found);
    cleaning.member = "";
    walk_strings(record, clean_prose, &cleaning);
}
