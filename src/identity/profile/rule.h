/* One entry of one of a profile's lists, read and checked. See docs/reference/profiles.md. */
#pragma once

#include "config/match/patterns.h"
#include "identity/budget.h"
#include "identity/profile/condition.h"
#include "identity/resume.h"

enum list {
    LIST_SECRETS,
    LIST_BUDGET,
    LIST_CLEAR,
    LIST_COUNT_OR_FRACTION,
    LIST_UNORDERED,
    LIST_DEFAULTS,
    LIST_ORDERED,
    LIST_ENCODER,
    /* The rest have no bearing on a config's bytes. */
    LIST_SCHEDULE,
    LIST_RESUME,
    LIST_HORIZON,
    LIST_FACETS,
    LIST_QUIET,
    LIST_COUNT,
};

const char *list_name(enum list list);

/* Which profile a rule is written in. */
enum origin {
    ORIGIN_TEAM,
    ORIGIN_FRAMEWORK, /* a built-in profile other than `default` */
    ORIGIN_DEFAULT,
};

/* The paths and names that a rule applies to. A name is kept as a path without segments. */
struct fields {
    struct path *items;
    size_t count;
};

/* Which values are digested under a name that only suggests a secret. In order of strictness. */
enum suspicion {
    SUSPICION_NONE,
    SUSPICION_IF_RANDOM,
    SUSPICION_UNLESS_PLAIN,
    SUSPICION_ALWAYS,
};

struct secret_rule {
    bool digests; /* also true if there is a suspicion */
    enum suspicion suspicion;
    struct fields parameters; /* each a path of one segment */
    const char *prefix;
    size_t length;
};

struct budget_rule {
    double fallback; /* the amount if the field is absent; 0 for none */
    struct patterns overrides;
};

enum schedule_effect {
    SCHEDULE_LIMITS,
    SCHEDULE_IGNORES,
    SCHEDULE_LOOKS_INSIDE,
    SCHEDULE_READS_ARGUMENTS,
};

/* A length of training: so many epochs or steps, or with UNIT_NONE a fraction of the run. */
struct extent {
    bool is_given;
    enum unit unit;
    double amount;
    struct path path; /* if it has segments, where the config has the amount */
};

struct schedule_rule {
    enum schedule_effect effect;
    struct fields texts;
    bool states_schedule;
    bool is_guess;      /* it gives way to a checkpoint that is known to be budget-free */
    bool unless_stated; /* it gives way to a field that states the schedule */
    double keep;
    struct extent tail;
    struct extent shortest;
    bool whole_epochs;
};

struct horizon_rule {
    struct fields plus; /* plain paths of amounts that are added to the field's */
    double fallback;    /* the field's amount if it is absent; 0 for none */
};

/* One entry of a list. */
struct rule {
    const json_t *source; /* the entry as written; for a default, its value */
    const char *key;      /* a default's path or a facet's name; else NULL */
    const char *kind;     /* this, and `key` or `index`, say where in its profile it is written */
    size_t index;
    enum origin origin;
    struct fields fields;

    /* When the rule applies. Each list takes some of these, and the rest always hold. */
    struct test test;       /* of the field's value */
    struct conditions has;  /* on what is inside the field */
    struct conditions when; /* on the whole config */
    struct waiver unless;   /* on the whole config */
    enum unit unit;         /* of the budget; UNIT_NONE for either */

    const char *reason; /* or NULL */
    union {
        struct secret_rule secret;
        struct budget_rule budget;
        struct schedule_rule schedule;
        enum resume_kind resume;
        struct horizon_rule horizon;
    };
};

/* The types that a list takes, as MEMBER_ARRAY or MEMBER_OBJECT; 0 if this kind has no such list.
 */
unsigned list_takes(enum list list, const char *kind);

/* Fills in the rest of a rule from its `source` and `key`. */
bool rule_parse(struct scope *scope, enum list list, const struct place *place, struct rule *rule,
                struct error *err);

/* Whether the rule's test, `has` and `when` hold for a field's value. `value` may be NULL. */
bool rule_holds(const struct rule *rule, const json_t *value, const json_t *config);

/* Adds the fields to a set of patterns. False past a limit of config/match/patterns.h. */
bool fields_compile(struct scope *scope, const struct fields *fields, const void *rule,
                    struct patterns *patterns);

/* Fills in the error for such a list, naming the limits, and returns false. */
bool fields_refuse_size(const struct place *place, struct error *err);
