/* Turning the conditions of a search into ranges of terms, as the SQL type `clause` holds them. */
#pragma once

#include "base/error.h"
#include "store/search/terms.h"

/* A comparison is the set of outcomes that it accepts: "at most" is SIGN_BELOW | SIGN_EQUAL. */
enum {
    SIGN_BELOW = 1 << 0,
    SIGN_EQUAL = 1 << 1,
    SIGN_ABOVE = 1 << 2,
};

struct field_test {
    enum subject subject;
    const char *name;
    unsigned signs;
    const json_t *value;
    const char *text; /* the value as typed, or NULL; an equal text matches too */
};

/* Each appends to a JSON array the clauses that a node must meet. */
bool clauses_add_test(json_t *clauses, const struct field_test *test, struct error *err);
void clauses_add_fact(json_t *clauses, const char *name, struct bytes value);
