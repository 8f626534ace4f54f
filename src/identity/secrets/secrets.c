#include "identity/secrets/secrets.h"

#include "identity/profile/profile.h"
#include "identity/rules/rules.h"
#include "identity/secrets/mask.h"
#include "identity/secrets/suspects.h"

/* Free text gets the model's rules. They are the likeliest to name a team's secrets, and they
 * include the rules for every kind ("*"). */
static const struct ruleset *rules_for_text(const struct profile *profile)
{
    return profile_rules(profile, "model");
}

struct bytes secrets_mask_text(struct scope *scope, const struct profile *profile,
                               struct bytes text)
{
    return mask_text(scope, &rules_for_text(profile)->lists[LIST_SECRETS], text);
}

struct bytes secrets_hide_text(struct scope *scope, const struct profile *profile,
                               struct bytes text)
{
    const struct suspects suspects = {scope,
                                      .rules = &rules_for_text(profile)->lists[LIST_SECRETS]};
    return suspects_digest_text(&suspects, mask_text(scope, suspects.rules, text));
}

void secrets_scrub(const struct profile *profile, json_t *object)
{
    SCOPE(scope);
    rules_hide_secrets(
        &(struct pass){.scope = &scope, .ruleset = rules_for_text(profile), .config = object});
}

void secrets_scrub_config(const struct profile *profile, const char *kind, json_t *config)
{
    SCOPE(scope);
    rules_hide_secrets(&(struct pass){.scope = &scope,
                                      .ruleset = profile_rules(profile, kind),
                                      .config = config,
                                      .is_stored = true});
}
