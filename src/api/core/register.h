/* What registering an experiment, a sweep and a node have in common. */
#pragma once

#include "api/core/call.h"
#include "store/queries/facts.h"
#include "store/queries/registration.h"

struct registration register_begin(struct call *call);

/* Identifies an experiment. `labels` gets other systems' fingerprints of its nodes, keyed by kind,
 * or NULL if there are none. */
bool register_identify(struct call *call, struct scope *scope, json_t *request,
                       struct experiment *experiment, json_t **labels, struct error *err);

/* Adds one stage of the experiment, with its fingerprints, to the registration. */
void register_stage(struct registration *registration, const struct experiment *experiment,
                    enum stage stage, const struct schedule *schedules, const json_t *labels,
                    const struct place *place);

/* Reads the facts that the registration returned, and sets the status. If the database found the
 * profile outdated, this fails in a way that restarts the call. */
bool register_finish(struct call *call, struct scope *scope, struct fact_sheet *sheet,
                     struct error *err);
