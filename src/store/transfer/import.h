/* Merging lines of an export into the registry. One job stores all that it is fed, or nothing. */
#pragma once

#include "store/engine/settings.h"
#include "store/transfer/derivation.h"

struct import {
    const struct settings *settings;
    const char *author;
    /* Calls import_begin, and then adds the lines in order. It runs on the store's thread. */
    bool (*feed)(struct import *import, struct error *err);
    void *context;
    struct buffer *out; /* where the job writes the answer */

    const struct redactions *redactions; /* this registry's and the export's, once it has begun */

    /* The rest is private. */
    struct session *session;
    struct scope *scope;
    const struct settings *current; /* as they were before the lines were stored */
    struct derivation derivation;
    bool may_differ; /* a stage may be here already, and redacted otherwise than on its line */
    const json_t *profiles; /* the export's, by name */
    json_t *revised; /* as keys, the profiles that have more ID rules here than in the export */
    int64_t new_profiles;
    int64_t first_line;
    int64_t last_line;
};

struct job *import_job(struct scope *scope, struct import *import);

/* Takes the profiles and redactions in an export's first line. One that cannot be merged is
 * ERROR_CONFLICT. */
bool import_begin(struct import *import, const json_t *head, struct error *err);

/* `created` is a time that has been checked. Refuses a node with a credential, or cleans it: see
 * identity/secrets/leaks.h. */
bool import_add_node(struct import *import, int64_t line, const struct node *given,
                     const char *author, const char *created, struct error *err);

/* Adds any other line, or a checkpoint's record, as the SQL function `import_line` takes it. */
void import_add_record(struct import *import, int64_t line, const char *type, const json_t *record);
