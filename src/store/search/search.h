/* Finding nodes, and the rows of the table of results. */
#pragma once

#include "store/engine/job.h"
#include "store/engine/settings.h"

struct search {
    const struct settings *settings;
    json_t *asked; /* the members of SQL's type `search`, but for `horizon` and `defaults_hashes` */

    /* The outcome. */
    int64_t total;
    struct rows records; /* for result_row_write, in the order of `nodes` */
    struct rows nodes;   /* for node_row_write, with the other columns of code.show_hits */

    struct scope *scope;
};

/* Indexes what the answer needs, and then searches. Each has a limit on its time. */
struct job *search_run(struct scope *scope, struct search *search);

struct results_search {
    const struct settings *settings;
    json_t
        *asked; /* the members of SQL's type `results_query`; its `runs` is as a search's `asked` */
    bool compares; /* whether to find out which fields vary */

    /* The outcome. There are no rows unless `runs` has a `most`. */
    int64_t total;
    struct bytes fields, scores; /* JSON, as code.find_results gives them */
    struct rows rows;            /* of code.show_rows */
    struct rows stages;          /* of code.stages_of_rows */

    struct scope *scope;
};

/* The same, for the table of results, or just for the fields of some nodes. */
struct job *search_results(struct scope *scope, struct results_search *search);
