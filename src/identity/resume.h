/* What resuming from a checkpoint does to a training, compared with an unbroken run. */
#pragma once

#include "base/bytes.h"

/* The known kinds are in order, from the best to the worst. */
enum resume_kind {
    RESUME_UNKNOWN, /* the user wrote the code that resumes */
    RESUME_EXACT,   /* it rejoins the unbroken run, bit for bit */
    RESUME_RANDOM,  /* only the random draws change */
    RESUME_LOSSY,   /* the recipe changes: data is replayed or skipped, or some state is lost */
};

/* "exact", "random" or "lossy"; NULL for RESUME_UNKNOWN. */
const char *resume_kind_name(enum resume_kind kind);

/* RESUME_UNKNOWN for any other name. */
enum resume_kind resume_kind_named(struct bytes name);
