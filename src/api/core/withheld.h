/* Telling a run that is done from one whose result the verdict would refuse. SQL cannot, since that
 * depends on the schedule rules. The rows have the columns `state`, `may_be_withheld`, `model`, and
 * the run's `preimage`. */
#pragma once

#include "api/core/call.h"
#include "store/queries/joining.h"

struct doubts {
    struct fact_sheet sheet; /* of the models of the rows that are in doubt */
    struct joining joining;
};

/* The job that reads those models' facts, or NULL if no row is in doubt. */
struct job *withheld_ask(struct call *call, struct rows rows);

/* Takes that job's rows, and then runs `then`. */
bool withheld_read(struct call *call, struct doubts *doubts, call_step *then, struct error *err);

/* To be called first in a step that calls withheld_state. */
void withheld_prepare(struct call *call, struct doubts *doubts);

/* The row's `state`, or "withheld". */
const char *withheld_state(const struct doubts *doubts, struct row row);
