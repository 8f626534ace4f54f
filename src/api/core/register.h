/* What registering an experiment, a sweep and a node have in common. */
#pragma once

#include "api/core/call.h"
#include "store/queries/facts.h"
#include "store/queries/registration.h"

struct registration register_begin(struct call *call);

/* Identifies an experiment, and gives the other systems' names for its nodes by kind, or NULL. */
bool register_identify(struct call *call, struct scope *scope, json_t *request,
                       struct experiment *experiment, json_t **labels, struct error *err);

/* Adds one stage of it, with its labels. */
void register_stage(struct registration *registration, const struct experiment *experiment,
                    enum stage stage, const struct schedule *schedules, const json_t *labels,
                    const struct place *place);

/* Reads the last job's rows and sets the status. Under a stale profile, the call begins again. */
bool register_finish(struct call *call, struct fact_sheet *sheet, struct error *err);
