#include "identity/rules/with_defaults.h"

#include "config/canonical.h"
#include "identity/profile/profile.h"
#include "identity/rules/defaults.h"
#include "identity/rules/rules.h"
#include "identity/schema/schema.h"

const json_t *config_with_defaults(struct scope *scope, const struct profile *profile,
                                   const struct node *node)
{
    const struct ruleset *ruleset = profile_rules_of_node(profile, node->kind);
    if (!ruleset)
        return node->config;

    /* What is too large to put defaults back into must still be found by its own fields. */
    const json_t *full = defaults_put_back(scope, &ruleset->lists[LIST_DEFAULTS], node->config);
    full = full ? full : node->config;
    const json_t *with_zeros = schema_put_back(scope, ruleset->schema, full);
    full = with_zeros ? with_zeros : full;

    const bool is_encoded = strcmp(node->kind, "encoded") == 0;
    const bool is_split = is_encoded ? !json_object_get(node->parents, "corpus")
                                     : strcmp(node->kind, "preprocessed") == 0;
    if (!is_split)
        return full;

    /* The two stages share one list of defaults, and each has only its own. */
    struct pass pass = {scope, ruleset, .config = scope_json(scope, json_copy((json_t *)full))};
    const struct pass encoder = rules_split_encoder(&pass);
    return is_encoded ? encoder.config : pass.config;
}

const json_t *config_by_catalog(struct scope *scope, const struct catalog *catalog,
                                const struct node *node)
{
    const struct profile *profile = catalog_find(catalog, node->rules);
    return profile ? config_with_defaults(scope, profile, node) : node->config;
}

static void write_defaults(struct buffer *out, const char *kind, const struct ruleset *ruleset)
{
    const struct rule_list *defaults = &ruleset->lists[LIST_DEFAULTS];
    for (size_t i = 0; i < defaults->count; i++) {
        write_text(out, kind, defaults->rules[i]->key);
        write_tree(out, NULL, defaults->rules[i]->source);
    }
}

json_t *defaults_hashes(struct scope *scope, const struct catalog *catalog)
{
    SCOPE(scratch);
    json_t *hashes = scope_json(scope, json_object());
    struct buffer text = {.scope = &scratch};
    const struct profile *profile;
    for (size_t nth = 0; (profile = catalog_nth(catalog, nth)); nth++) {
        text.size = 0;
        write_defaults(&text, "*", &profile->others);
        for (size_t i = 0; i < profile->kind_count; i++) {
            write_defaults(&text, profile->kinds[i].kind, &profile->kinds[i].ruleset);
            if (profile->kinds[i].ruleset.schema) /* Any revision may have added a field. */
                buffer_append(&text, &profile->schedule_rules_hash,
                              sizeof profile->schedule_rules_hash);
        }
        const struct id digest = id_of(buffer_bytes(&text));
        json_object_set_new(hashes, profile->name, json_string(id_short(&digest).text));
    }
    return hashes;
}
