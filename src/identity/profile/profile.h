/* A compiled profile, for the code that applies its rules. Other code needs only catalog.h. */
#pragma once

#include "identity/profile/catalog.h"
#include "identity/profile/ruleset.h"

struct kind_rules {
    const char *kind;
    struct ruleset ruleset;
};

struct profile {
    const char *name;
    const json_t *document;
    bool is_built_in;
    const struct catalog *catalog;
    const struct profile *parent;        /* NULL for `default` */
    size_t depth;                        /* 1 for `default` */
    const struct proto_set *descriptors; /* its own or inherited; or NULL */
    struct fields *marks; /* each is a set of fields that only its framework's configs have */
    size_t mark_count;
    struct patterns incidental; /* of a model's config, with the inherited; see reuse/keys */
    struct kind_rules *kinds;   /* each that it or an ancestor names */
    size_t kind_count;
    struct ruleset others; /* for any other kind */
    uint64_t schedule_rules_hash;
};

/* Fills in all that follows `parent`, which is compiled already. */
bool profile_compile(struct scope *scope, struct profile *profile, struct error *err);

/* Checks the top level of a document, and gives the name of the profile that it extends. */
bool profile_check(const json_t *document, const char **parent, struct error *err);

/* "corpus" stands for the corpus config. */
const struct ruleset *profile_rules(const struct profile *profile, const char *kind);

/* The rules that made a node of this kind; NULL for the kinds that take none. */
const struct ruleset *profile_rules_of_node(const struct profile *profile, const char *kind);
