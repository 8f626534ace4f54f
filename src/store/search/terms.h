/*
 * Terms: the bytes under which the index files a node. One is a subject, a name and a NUL, which
 * alone says that the field is there, and then a value. Values sort as they compare.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    TERM_MAX_NAME = 512,
    TERM_MAX_TEXT = 128,     /* a longer text is filed by its beginning and its digest */
    TERM_MAX_FIELDS = 10000, /* of one config */
};

enum subject {
    SUBJECT_CONFIG = 'c',   /* the node's config, and those that it inherits */
    SUBJECT_PROGRESS = 'p', /* a run's budget, and a checkpoint's position */
    SUBJECT_NODE = 'n',     /* what is known of it apart from those */
};

struct term_sink {
    void (*take)(void *context, struct bytes term);
    void *context;
};

/* Gives the terms of each field of `config`, whose dotted names follow `prefix`. */
void terms_of_config(struct term_sink sink, enum subject subject, const char *prefix,
                     const json_t *config);

/* Gives the one term of a fact of SUBJECT_NODE. */
void terms_of_fact(struct term_sink sink, const char *name, struct bytes value);

/* An operator is the set of these that it accepts, of a field's value against the one given. */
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
    const char *text; /* if not NULL, the value as it was typed, which is as good for equality */
};

/* These append to a JSON array of SQL's type `clause` those that a node must meet. */
bool terms_ask(json_t *clauses, const struct field_test *test, struct error *err);
void terms_ask_fact(json_t *clauses, const char *name, struct bytes value);

/* Whether a value compares as a number: those that have become strings do too, but for NaN. */
bool terms_is_number(const json_t *value);
