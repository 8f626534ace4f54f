/* Storing nodes. One job is stored whole or not at all, and its rows are for facts_read. */
#pragma once

#include "config/place.h"
#include "identity/compare.h"
#include "reuse/keys/key.h"
#include "reuse/schedule.h"
#include "store/engine/job.h"
#include "store/engine/settings.h"

struct registration {
    struct job *job;
    struct scope *scratch;
    const struct settings *settings;
    const char *author;
    bool names_revision;
    bool names_key_revision;
};

/* The job lives in `scope`, and keeps nothing of `scratch` or of what is added. */
struct registration registration_new(struct scope *scope, struct scope *scratch,
                                     const struct settings *settings, const char *author);

/*
 * Gives the registration to which the stages above the model should be added. That is usually the
 * job's common part, so that a sweep sends them once. But a common part is stored even if the job
 * is refused, so a model with extra parents, which can be refused, keeps its stages in its own job.
 */
struct registration registration_for_data(struct registration *registration,
                                          const struct experiment *experiment);

/* Adds one stage, which the experiment has. `place` is the request's, for refusals. */
void registration_add_stage(struct registration *registration, const struct experiment *experiment,
                            enum stage stage, const struct schedule schedules[UNIT_NONE],
                            const struct place *place);

/* Adds the row of the table `model`, for a chain that reaches one, to a table of any job. */
void registration_add_model(struct job *job, size_t table, struct scope *scratch,
                            const struct catalog *catalog, const struct chain *chain,
                            const struct schedule schedules[UNIT_NONE]);

/* Adds a node of any other kind. */
void registration_add_node(struct registration *registration, const struct node *node,
                           const struct profile *profile);

/* Adds the reuse key of a model or of such a node, worked out under the registration's settings. */
void registration_add_key(struct registration *registration, const struct id *node,
                          const struct reuse_key *key);

/* `fingerprints` has a string for each scheme, and may be NULL. */
void registration_add_fingerprints(struct registration *registration, const struct id *node,
                                   const json_t *fingerprints);
