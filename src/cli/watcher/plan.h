/* What a launch knows before its job starts, for telling which of the job's files are inputs. */
#pragma once

#include "cli/project/project.h"

/* Paths are absolute. A set is an object whose values do not matter. */
struct watch_plan {
    const struct project *project;
    json_t *inputs;    /* those that are known already */
    json_t *code;      /* the digest of each file of code, which is in the ID */
    json_t *fixed;     /* the version that each file of code or config had when the ID was made */
    json_t *variables; /* the set of those that the code reads */
    json_t *texts;     /* the set of strings in the config, the command and the code */
    struct bytes spelling;    /* the whole text of those three, which a NUL follows */
    const char *const *words; /* the command, with its placeholders */
    json_t *fields; /* the set of the keys of FILE that may name a run or a place outside the ID */
    json_t *budget_keys; /* the set of those that give the budget */
    json_t *
        dropped_keys; /* by each whose value the ID does not hold as it is, whether it is ignored */
    const char *config;  /* FILE, or NULL */
    const char *corpus;  /* the file of --corpus with its links resolved, or NULL */
    const char *service; /* the URL of expid's own, or NULL if offline */
    json_t *configs;     /* the set of configs that lie among the code, but are not in the ID */

    /* These have their links resolved. */
    const char *data; /* what --data gives, or NULL. It counts by its content ID */
    json_t *excluded; /* the set of places that count in another way, as the offer does */
    json_t *outputs;  /* for each stage's output, the input that stands for it: {NAME: DIGEST} */
};
