/* Declaring, undoing and listing equivalences. */
#pragma once

#include "identity/compare.h"
#include "store/engine/job.h"

struct proposal {
    const struct id *models[2]; /* `from` and `to`; or NULL, for a migration */
    const char *profiles[2];
    json_t *terms; /* {"any_value", "files", "inputs"} */
    const char *reason;
    const char *author;
    bool is_preview;    /* then nothing is stored */
    struct buffer *out; /* gets the reply */
    bool is_made;       /* set unless it was a preview, or in force already */
};

/* The proposal must outlive the job. */
struct job *equivalences_declare(struct scope *scope, struct proposal *proposal);

/* One row. Undoing it again changes nothing. */
struct job *equivalences_undo(struct scope *scope, const struct id *id, const char *author);

struct job *equivalences_get(struct scope *scope, const struct id *id);
struct job *equivalences_list(struct scope *scope, struct page page);

/* Writes a row's members into an open object, with the `changes` between its two models. */
void equivalence_row_write_members(struct buffer *out, struct row row);
