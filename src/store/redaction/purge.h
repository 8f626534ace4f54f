/* Removes texts from everything that is stored. */
#pragma once

#include "identity/secrets/redaction.h"
#include "store/engine/job.h"

struct purge {
    /* What to remove: a text, whatever the secrets rules find, or another registry's redactions. */
    struct bytes text;
    bool scans;
    struct redactions adopted;

    bool is_forced;  /* a plain text may be in many records, or in locations */
    bool is_preview; /* nothing changes */
    const char *author;

    /* The outcome, in the scope. */
    struct scope *scope;
    const char *marker; /* of `text` */
    size_t added;       /* how many redactions are new */
    json_t *changed;    /* how many rows, by table */
    json_t *found;      /* the first of what a scan found: [{"table", "node", "pointer"}] */

    const char *since; /* private: what was written after this has yet to be looked at */
};

/* A text that would do harm is refused as ERROR_INPUT, and no error quotes it. */
struct job *purge_job(struct purge *purge);

/* For once this server has the new settings. It waits until the others must have them too, and
 * then purges what was written meanwhile. */
struct job *purge_late_job(struct purge *purge);

/* The work of the first, in a transaction that has locked the table `profile`. */
bool purge_run(struct session *session, struct purge *purge, struct error *err);
