/* Putting a subject's facts together with those of the subjects that share its reuse key. */
#pragma once

#include "reuse/keys/conditions.h"
#include "store/queries/facts.h"

/* What all the askers of one sheet share. */
struct joining {
    struct scope *scope;
    const struct fact_sheet *sheet;
    const struct facts **by_key; /* those that have results or claims */
    size_t count;
    bool compares_inputs;
    struct conditions conditions;
};

struct asker {
    const struct id *subject;
    const struct reuse_key *key;      /* in case the subject is not stored; may be NULL */
    const struct schedule *schedules; /* NULL if the sheet has them */
    struct declaration declaration;   /* as far as the question has one */
    struct budget budget;
};

/*
 * The sheet's subjects must have their schedules, and its sets of inputs must have been compared
 * with the question's. `all` may be NULL for a question that takes any inputs.
 */
struct joining joining_new(struct scope *scope, const struct fact_sheet *sheet,
                           const struct equivalences *all, const struct question *question);

/* The asker's facts. If it has peers, their checkpoints and holds are among its own. */
struct facts joining_facts(struct joining *joining, const struct asker *asker);
