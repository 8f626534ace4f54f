/* The secrets rule: removes, digests or masks each credential in a config. */
#include "identity/rules/rules.h"

#include "config/tree.h"
#include "identity/rules/code.h"
#include "identity/rules/lookalikes.h"
#include "identity/secrets/mask.h"
#include "identity/secrets/suspects.h"

#define DIGEST_PREFIX "sha256:"
#define TAG_PREFIX "<tag !"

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
    const struct secret_rule *secret = &((const struct rule *)rule)->secret;
    return !secret->digests || secret->suspicion || json_is_string(value) || tagged_string(value);
}

/* NULL if a stored config holds the digest already. */
static json_t *digest_of(const struct pass *pass, struct bytes text)
{
    struct id id;
    struct bytes digits = text;
    if (pass->is_stored && bytes_skip(&digits, DIGEST_PREFIX) && id_parse(digits, &id))
        return NULL;
    id = id_of(text);
    return json_sprintf(DIGEST_PREFIX "%s", id_hex(&id).text);
}

/* NULL if there is nothing to mask. */
static json_t *mask_of(struct pass *pass, const struct match *match, struct bytes text)
{
    SCOPE(scope);
    const struct suspects suspects = {&scope, .rules = &pass->ruleset->lists[LIST_SECRETS]};
    const struct bytes masked =
        suspects_digest_field(&suspects, match, mask_text(&scope, suspects.rules, text));
    pass->has_references |= references_in(masked);
    return bytes_equal(masked, text) ? NULL : json_stringn(masked.data, masked.size);
}

static enum walk_action hide_secret(void *context, struct match *match)
{
    struct pass *pass = context;
    const struct rule *rule = match_rule(match);
    if (code_is_entry(match->place, match->value))
        return WALK_PAST;
    rule = rule && rule->secret.suspicion ? NULL : rule;
    if (rule && !rule->secret.digests) {
        pass_note_taking(pass, list_name(LIST_SECRETS), match->place, NULL, NULL);
        return WALK_REMOVE;
    }
    void *tagged = rule ? tagged_string(match->value) : NULL;
    if (tagged) {
        json_t *digest = digest_of(pass, tree_bytes(json_object_iter_value(tagged)));
        match->replacement =
            digest ? json_pack("{s:o}", json_object_iter_key(tagged), digest) : NULL;
    } else if (json_is_string(match->value)) {
        const struct bytes text = tree_bytes(match->value);
        match->replacement = rule ? digest_of(pass, text) : mask_of(pass, match, text);
        pass->has_placeholders |= lookalikes_is_placeholder(match->place->key, text) &&
                                  lookalikes_is_dump(match->parent->value);
    } else {
        suspects_enter(match);
        return WALK_INTO;
    }
    if (match->replacement)
        pass_note_taking(pass, list_name(LIST_SECRETS), match->place, NULL, match->replacement);
    return WALK_PAST;
}

void rules_hide_secrets(struct pass *pass)
{
    pass_walk(pass, LIST_SECRETS,
              (struct walk){.visit = hide_secret,
                            .wants = may_be_secret,
                            .accepts = suits_secret,
                            .visits_all = true});
}
