/* Rehashing what is stored and checking its structure, a page of nodes at a time. */
#pragma once

#include "store/engine/job.h"
#include "store/engine/settings.h"

struct verification {
    const struct settings *settings;
    int64_t after; /* the seq of the last node that has been checked */
    int64_t part;  /* from 0; several callers can each check a part at once */
    int64_t parts;
    struct buffer *out; /* where the job writes the answer */
};

struct job *verify_page(struct scope *scope, struct verification *verification);
