/* Finding nodes. */
#pragma once

#include "store/engine/job.h"
#include "store/engine/settings.h"

struct search {
    const struct settings *settings;
    json_t *asked; /* the members of SQL's type `search`, but for `horizon` and `defaults_hashes` */

    /* The outcome. */
    int64_t total;
    struct rows checkpoints; /* for result_row_write, in the order of `nodes` */
    struct rows nodes;       /* for node_row_write, with the other columns of code.show_hits */

    struct scope *scope;
};

/* Indexes what the answer needs, and then searches. Each has a limit on its time. */
struct job *search_run(struct scope *scope, struct search *search);
