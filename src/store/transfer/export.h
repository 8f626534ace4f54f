/* Getting data out: as JSON Lines (docs/reference/formats.md), and as OpenLineage's run events. */
#pragma once

#include "store/engine/job.h"

/* Where an export has got to. */
struct export_cursor {
    struct id snapshot;
    int64_t lines; /* in all, but for the last */
    int64_t page;  /* 0 once only the last line is left */
};

struct export
{
    bool is_new;           /* if so, the job takes a snapshot and fills in the cursor */
    const struct id *root; /* NULL for everything */
    struct buffer *out;

    struct export_cursor cursor; /* the job moves it on */
    int64_t bytes;               /* of a new export: about how many it has */
    bool is_over;
};

/* Writes one page. A snapshot that has been dropped is ERROR_CONFLICT. */
struct job *export_read(struct scope *scope, struct export *export);

/* A row for each node, whose `events` are between commas; the page ends early at a NULL. */
struct job *export_open_lineage(struct scope *scope, const struct id *root, struct page page);
