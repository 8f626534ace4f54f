/* Reading every node that was made under some profiles, a page at a time. */
#pragma once

#include "identity/node.h"
#include "store/engine/session.h"

struct scan {
    const json_t *profiles; /* their names */
    const char *kind;       /* may be NULL */
    int64_t after;          /* the seq of the last node seen; a later scan goes on from there */
    /* The node has its `taken`. It lasts as long as `scratch`, which is only for this call. */
    bool (*visit)(void *context, struct scope *scratch, const struct node *node, struct error *err);
    void *context;
};

/* Visits the nodes up to the seq `until`. */
bool scan_nodes(struct session *session, struct scan *scan, int64_t until, struct error *err);
