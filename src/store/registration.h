/* Storing nodes. One job is stored whole or not at all, and its rows are for facts_read. */
#pragma once

#include "config/place.h"
#include "identity/experiment.h"
#include "identity/schedule.h"
#include "store/job.h"
#include "store/settings.h"

struct registration {
    struct job *job;
    struct scope *scratch;
    const struct settings *settings;
    const char *author;
    bool names_revision;
};

/* The job lives in `scope`, and keeps nothing of `scratch` or of what is added. */
struct registration registration_new(struct scope *scope, struct scope *scratch,
                                     const struct settings *settings, const char *author);

/* Adds one stage, which the experiment has. `place` is the request's, for refusals. */
void registration_add_stage(struct registration *registration, const struct experiment *experiment,
                            enum stage stage, const struct schedule schedules[UNIT_NONE],
                            const struct place *place);

/* Adds a node of any other kind. */
void registration_add_node(struct registration *registration, const struct node *node,
                           const struct profile *profile);

/* `fingerprints` has a string for each scheme, and may be NULL. */
void registration_add_fingerprints(struct registration *registration, const struct id *node,
                                   const json_t *fingerprints);
