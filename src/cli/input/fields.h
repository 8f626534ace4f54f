/* From options to the members of a request's body. */
#pragma once

#include "cli/command.h"

enum field_type {
    FIELD_TEXT,
    FIELD_NUMBER,
    FIELD_DURATION,     /* seconds, or a number and one of s, m, h and d */
    FIELD_TRUE,         /* a flag that sets the member */
    FIELD_FALSE,        /* a flag that clears it */
    FIELD_LOCATION,     /* a URI, or a path, which is resolved in full if it exists */
    FIELD_METRICS,      /* NAME=NUMBER, repeated */
    FIELD_PAIRS,        /* NAME=TEXT, repeated */
    FIELD_FINGERPRINTS, /* SCHEME:VALUE, repeated */
};

struct field {
    const char *option;
    enum field_type type;
    const char *member; /* NULL if it is named as the option is */
};

/* Sets a member of `body` for each option that was given. The table ends with `{0}`. */
bool fields_read(const struct invocation *call, const struct field *fields, json_t *body,
                 struct error *err);

/* Sets a member to an argument, unless that is not UTF-8. */
bool fields_set_text(json_t *object, const char *name, const char *text, struct error *err);

/* Adds SCHEME:VALUE to an object of fingerprints. */
bool fields_add_fingerprint(json_t *fingerprints, const char *text, struct error *err);
