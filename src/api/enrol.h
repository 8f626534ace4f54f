/* What registering an experiment, a sweep and a node have in common. */
#pragma once

#include "api/call.h"
#include "store/facts.h"
#include "store/registration.h"

struct registration enrol_begin(struct call *call);

/* Identifies an experiment, and gives the other systems' names for its nodes by kind, or NULL. */
bool enrol_identify(struct call *call, struct scope *scope, json_t *request,
                    struct experiment *experiment, json_t **labels, struct error *err);

/* Adds one stage of it, with its labels. */
void enrol_stage(struct registration *registration, const struct experiment *experiment,
                 enum stage stage, const struct schedule *schedules, const json_t *labels,
                 const struct place *place);

/* Reads the last job's rows and sets the status. Under a stale profile, the call begins again. */
bool enrol_finish(struct call *call, struct fact_sheet *sheet, struct error *err);
