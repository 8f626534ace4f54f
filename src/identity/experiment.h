/* Turns a request into its nodes, and so into its IDs. docs/reference/ids.md gives the steps. */
#pragma once

#include "identity/budget.h"
#include "identity/node.h"
#include "identity/profile/catalog.h"

enum stage {
    STAGE_CORPUS,
    STAGE_PREPROCESSED,
    STAGE_ENCODED,
    STAGE_MODEL,
    STAGE_RUN,
    STAGE_COUNT,
};

/* The kind of a stage's node, which is also its role as the next one's parent. */
const char *stage_name(enum stage stage);

/* How much an identification tells of what the rules did. */
enum rule_report {
    REPORT_NOTHING,
    REPORT_TAKINGS,
    REPORT_STEPS,
};

struct experiment {
    const struct profile *profile;
    struct node *nodes[STAGE_COUNT]; /* NULL for a stage that the experiment does not have */
    struct budget budget;
    json_t *warnings; /* [{"code", "pointer", "detail"}] */
    /* If asked for, what each rule did: [{"rule", "pointer", "from", "to"}], with no secret. */
    json_t *steps;
    /* If asked for, what does not count as it stands: the elements of a JSON array, each
     * {"rule", "pointer"}. */
    struct buffer *takings;
};

/*
 * Identifies {"profile", "corpus", "model", "parents", "ignore", "budget_field"}, and changes
 * `request` in doing so. Pointers in errors, warnings and steps lead into the request. An unknown
 * profile is ERROR_NOT_FOUND.
 */
bool experiment_identify(struct scope *scope, const struct catalog *catalog, json_t *request,
                         enum rule_report report, struct experiment *experiment, struct error *err);

/* Writes the members `ids`, `budget` and `warnings` into an open object. */
void experiment_write(struct buffer *out, const struct experiment *experiment);

/* The same for {"kind", "config", "parents", "profile", "ignore"}, of any kind that is not expid's
 * own. */
bool node_identify(struct scope *scope, const struct catalog *catalog, json_t *request,
                   struct node *node, const struct profile **profile, struct error *err);
