#include "identity/secrets/leaks.h"

#include "config/tree.h"
#include "identity/profile/profile.h"
#include "identity/rules/code.h"
#include "identity/secrets/mask.h"

#define MASKED_VALUE "=***"

struct probe {
    const struct rule_list *secrets;
    const char *const *exempt; /* may be NULL */
    struct error *err;
    bool has_failed;
};

/* Checks the text between earlier masks one piece at a time. A mask may have replaced the `/` that
 * ended a URL's authority, and then a later `@` would look like the end of a password. */
static bool holds_credential(const struct rule_list *secrets, struct bytes text)
{
    SCOPE(scope);
    do {
        const char *mark = memmem(text.data, text.size, MASKED_VALUE, strlen(MASKED_VALUE));
        const struct bytes piece = {text.data, mark ? (size_t)(mark - text.data) : text.size};
        if (!bytes_equal(mask_text(&scope, secrets, piece), piece))
            return true;
        text = (struct bytes){text.data + piece.size, text.size - piece.size};
    } while (bytes_skip(&text, MASKED_VALUE));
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

static bool is_exempt(const struct probe *probe, const char *key)
{
    for (const char *const *name = probe->exempt; key && name && *name; name++)
        if (strcmp(key, *name) == 0)
            return true;
    return false;
}

static enum walk_action visit(void *context, struct match *match)
{
    struct probe *probe = context;
    const struct rule *rule = match_rule(match);
    const struct bytes text = tree_bytes(match->value);
    if (is_placeholder(text) || code_is_entry(match->place, match->value) ||
        is_exempt(probe, match->place->key))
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

bool leaks_check_node(const struct catalog *catalog, const struct node *node, struct error *err)
{
    const struct ruleset *own =
        profile_rules_of_node(catalog_find(catalog, node->rules), node->kind);
    const struct ruleset *ruleset = own ? own : default_rules(catalog);
    if (strcmp(node->kind, "corpus") == 0 ? !check_corpus(catalog, node->config, err)
                                          : !check(ruleset, node->config, NULL, err))
        return error_wrap(err, "/config");
    return check_taken(ruleset, node->taken, err) || error_wrap(err, "/taken");
}

bool leaks_check_record(const struct catalog *catalog, json_t *record, const char *const *exempt,
                        struct error *err)
{
    return check(default_rules(catalog), record, exempt, err);
}
