/* What `expid check` adds to a launch: it trains a run that is done again, and compares the two. */
#pragma once

#include "cli/launch/launch.h"

/* Finds the verdict that offers the run's result, and has the attempt start afresh in spite of it.
 */
bool comparison_begin(struct launch *launch, json_t **verdict, struct error *err);

/* Prints the outcome. A difference sets the exit status, and with --withdraw withdraws the reuse.
 */
bool comparison_report(struct launch *launch, json_t *verdict, json_t *fresh, struct error *err);
