/* All the rules that a profile has for one kind, its own and inherited, compiled. */
#pragma once

#include "identity/profile/section.h"

enum {
    RULESET_MAX_CONDITIONAL = 48 /* clear rules with an `unless` */
};

struct rule_list {
    const struct rule **rules; /* the nearest profile's first */
    size_t count;
    struct patterns patterns; /* of all their fields; each target is a `struct rule` */
    bool has_suspects;        /* it is a list of secrets rules, and one of them has a suspicion */
};

struct ruleset {
    const char *name;            /* what a node gives as `rules` */
    const struct schema *schema; /* or NULL */
    struct rule_list lists[LIST_COUNT];
    struct names schedule_texts;
    struct patterns *facets; /* one for each rule of LIST_FACETS */
};

/*
 * Lays a profile's section for the kind, and then its section for all kinds, over `inherited`.
 * Any of the three may be empty. An error's pointer leads into the profile.
 */
bool ruleset_build(struct scope *scope, const char *name, const struct section *own,
                   const struct section *common, const struct ruleset *inherited,
                   struct ruleset *ruleset, struct error *err);

/* Whether it is a 1 not written as an integer, which a count-or-fraction rule takes for "all". */
bool is_real_one(const json_t *value);

/* Where a rule is written in its profile. */
#define RULE_PLACE(rule, list)                                                                     \
    (&(const struct place){                                                                        \
        PLACE_KEY(PLACE_KEY(PLACE_KEY(NULL, "kinds"), (rule)->kind), list_name(list)),             \
        (rule)->key, (rule)->index})

/* The rule that a walk over one of the lists has matched, or NULL. */
static inline const struct rule *match_rule(const struct match *match)
{
    return match->target ? match->target->rule : NULL;
}
