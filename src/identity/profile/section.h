/* What one profile says of one kind, read and checked. docs/profiles.md has the format. */
#pragma once

#include "config/match/patterns.h"
#include "identity/budget.h"
#include "identity/profile/condition.h"
#include "identity/schema/schema.h"

enum list {
    LIST_SECRETS,
    LIST_BUDGET,
    LIST_CLEAR,
    LIST_COUNT_OR_FRACTION,
    LIST_UNORDERED,
    LIST_DEFAULTS,
    LIST_ENCODER,
    /* The rest have no bearing on a config's bytes. */
    LIST_SCHEDULE,
    LIST_FACETS,
    LIST_QUIET,
    LIST_COUNT,
};

const char *list_name(enum list list);

/* Paths, and among them names, which have no segments. */
struct fields {
    struct path *items;
    size_t count;
};

struct secret_rule {
    bool digests;
    struct fields parameters; /* each a path of one segment */
    const char *prefix;
    size_t length;
};

struct budget_rule {
    enum unit unit;
    double fallback; /* 0 for none */
    struct patterns overrides;
};

enum schedule_effect {
    SCHEDULE_LIMITS,
    SCHEDULE_IGNORES,
    SCHEDULE_LOOKS_INSIDE,
    SCHEDULE_READS_ARGUMENTS,
};

/* So many epochs or steps, or with UNIT_NONE a fraction of the run. */
struct extent {
    bool is_given;
    enum unit unit;
    double amount;
    struct path path; /* if it has segments, where the config has the amount */
};

struct schedule_rule {
    enum schedule_effect effect;
    struct fields texts;
    struct test test;
    struct conditions has;
    struct conditions when;
    enum unit unit; /* UNIT_NONE for both */
    bool states_schedule;
    double keep;
    struct extent tail;
    struct extent shortest;
    bool whole_epochs;
    const char *reason;
};

/* One entry of a list. */
struct rule {
    const json_t *source; /* as written; of a default, the value */
    const char *key;      /* a default's path or a facet's name; else NULL */
    const char *kind;     /* with `key` or `index`, where it is written */
    size_t index;
    bool is_built_in;
    struct fields fields;
    struct waiver unless; /* of a budget or clear rule */
    union {
        struct secret_rule secret;
        struct budget_rule budget;
        struct schedule_rule schedule;
    };
};

struct section {
    const struct schema *schema; /* or NULL */
    struct rule *rules[LIST_COUNT];
    size_t counts[LIST_COUNT];
    bool replaces[LIST_COUNT];
    bool gives_rules;
};

/* `place` ends in the kind, which may be "*". The section borrows `object` and that kind. */
bool section_parse(struct scope *scope, const json_t *object, const struct place *place,
                   bool is_built_in, struct section *section, struct error *err);

/* False past a limit of config/match/patterns.h. */
bool fields_compile(struct scope *scope, const struct fields *fields, const void *rule,
                    struct patterns *patterns);

/* Says which limits there are. Returns false. */
bool fields_refuse_size(const struct place *place, struct error *err);
