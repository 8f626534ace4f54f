/*
 * Asking for only those checkpoints of a model that can matter to one verdict.
 *
 * sql/code/055_shortlist.sql gives, of each series of checkpoints, those that are nearest to the
 * budget. That is enough unless a series stops serving earlier, as under a final decay. So a
 * verdict counts only once shortlist_extend has found nothing more to ask for. Otherwise a launcher
 * could be told to start a run that it can resume.
 */
#pragma once

#include "store/queries/facts.h"

struct shortlist {
    const struct id *only; /* if set, just this checkpoint and those that it was resumed from */
    json_t *limits;        /* for some series, where they stop serving; NULL until there are any */
    bool is_long;          /* it is too long to be read among the look-ups of others */
};

/* What facts_ask_with_peers takes as `focus`. */
const char *shortlist_focus(struct scope *scope, const struct shortlist *shortlist,
                            struct budget budget);

/* Adds what else could change the verdict. True if that is anything, and so calls for a new read.
 */
bool shortlist_extend(struct scope *scope, struct shortlist *shortlist,
                      const struct fact_sheet *sheet, const struct facts *facts,
                      const struct question *question, const struct verdict *verdict);
