/* How the replies that several commands share are shown. */
#pragma once

#include "cli/output/table.h"

extern const struct column node_record[];
extern const struct column result_record[]; /* a checkpoint or an output */
extern const struct column claim_record[];
extern const struct column invalidation_record[];
extern const struct column change_columns[];

/* What to do next, and why. */
void records_print_next(const json_t *next);

/* The `warnings`, `ids`, `budget`, `outputs` and `next` of an experiment. */
void records_print_experiment(const json_t *experiment);

/* "live", "expired", or how the claim ended. */
describer describe_claim_state;
