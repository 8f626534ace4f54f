/* Storing a team's profiles, and trying drafts on what is stored. Arguments outlive the job. */
#pragma once

#include "store/engine/job.h"

struct profile_change {
    const char *name;
    const json_t *document;
    const char *author;
    bool is_new; /* set by the job */
};

/* Fails if the document is wrong, needs a new name, or would touch a stored config. */
struct job *profiles_put(struct scope *scope, struct profile_change *change);

struct profile_preview {
    const char *name;
    const json_t *document;
    const char *of;     /* whose models to examine; the job fills in the default */
    struct buffer *out; /* where the job writes the answer */
};

struct job *profiles_preview(struct scope *scope, struct profile_preview *preview);
