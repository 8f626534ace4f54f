/* The secrets rule: removes, digests or masks each credential in a config. */
#include "identity/rules/rules.h"

#include "config/tree.h"
#include "identity/rules/code.h"
#include "identity/rules/lookalikes.h"
#include "identity/secrets/mask.h"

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
    return !((const struct rule *)rule)->secret.digests || json_is_string(value) ||
           tagged_string(value);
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
    if (rule && code_is_entry(match->place, match->value))
        return WALK_PAST;
    if (rule && !rule->secret.digests) {
        pass_note_step(pass, list_name(LIST_SECRETS), match->place, NULL, NULL);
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
        pass_note_step(pass, list_name(LIST_SECRETS), match->place, NULL, match->replacement);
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
