/* The lists of rules that one profile gives for one kind of node. */
#pragma once

#include "identity/profile/rule.h"
#include "identity/schema/schema.h"

struct section {
    const struct schema *schema; /* or NULL */
    struct rule *rules[LIST_COUNT];
    size_t counts[LIST_COUNT];
    bool replaces[LIST_COUNT];
    bool gives_rules;
    bool keeps_ids; /* it has only secrets rules, and does not put its profile's name into nodes */
};

/* `place` ends in the kind, which may be "*". The section borrows `object` and that kind. */
bool section_parse(struct scope *scope, const json_t *object, const struct place *place,
                   enum origin origin, struct section *section, struct error *err);
