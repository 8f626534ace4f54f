/* What redactions do to one stored row, and what speaks against them. */
#pragma once

#include "identity/profile/catalog.h"
#include "identity/secrets/redaction.h"
#include "store/redaction/texts.h"

/* Where a text has been met. */
enum site {
    SITE_RECORD,
    SITE_LOCATION,
    SITE_FIXED,    /* in an ID, a name or a rule that other records depend on */
    SITE_SCHEDULE, /* in a model whose schedule would be judged otherwise without it */
    SITE_COUNT,
};

struct rewrite {
    const struct catalog *catalog;
    struct redactions redactions;
    bool cleans_all; /* today's secrets rules apply to every node, and not only to redacted ones */
    size_t *hits[SITE_COUNT]; /* each NULL, or a count for each redaction */
    json_t *nodes;            /* if not NULL, gets the ID of each node whose config changes */
};

/* A visitor for texts_walk, whose context is a `struct rewrite`. */
bool rewrite_row(void *context, struct text_row *row, struct error *err);

/* Opens the node in a row of the table `node`, with its `taken`. False if it has no config of a
 * user's, or is damaged, which is for `verify` to report. */
bool rewrite_open_node(const struct text_row *row, struct node *node);
