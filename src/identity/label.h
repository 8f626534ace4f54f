/* The short names of kinds, roles, profiles and facets, which go unquoted in URLs and commands. */
#pragma once

#include "config/place.h"

enum {
    LABEL_MAX_TEXT = 64
};

/* Refuses all but ASCII letters, digits and `_.-`. `what` begins the message: "a role". */
bool label_check(const char *text, const char *what, const struct place *place, struct error *err);

/* Whether only expid makes nodes of this kind. */
bool label_is_own_kind(const char *kind);
