/* Applies a profile's schedule rules to a config. schedule.c draws the conclusions. */
#pragma once

#include "identity/profile/ruleset.h"
#include "reuse/schedule.h"

/* What the fields of a config say, for the runs of one unit. */
struct findings {
    struct limit limit;        /* the strictest so far; it has no reason if no field has set one */
    struct limit if_unstated;  /* from the first `unless_stated` rule; likewise */
    bool is_stated;            /* some field says what the schedule is */
    bool is_stated_by_profile; /* and by a rule that is not one of `default` */
    bool used_guess;           /* without the guesses, the findings could be different */
    bool unit_matters;         /* for the other unit, the findings could be different */
};

/* A model's config, with its defaults put back, and the rules to judge it by. */
struct subject {
    struct scope *scope;
    const struct ruleset *ruleset;
    const json_t *config;
    enum unit unit;
    bool is_budget_free; /* if so, the rules that are guesses are passed over */
};

/* Applies the rules that name fields or texts. */
struct findings limit_read_fields(const struct subject *subject);

/* Applies a rule that names neither, and so is about the whole config. */
void limit_apply(const struct subject *subject, const struct rule *rule, struct findings *findings);

/* Whether such a rule applies to the subject. */
bool limit_rule_applies(const struct subject *subject, const struct rule *rule);

/* A limit of 0, whose reason is the field's pointer followed by `clause`. */
struct limit limit_nothing(struct scope *scope, const struct place *place, const char *clause);
