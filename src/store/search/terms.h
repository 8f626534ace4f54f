/*
 * A term is a key under which the index files a node. It is a subject, a field's name, a NUL, and a
 * value. Without the value, it says only that the field is there. Values are encoded so that their
 * bytes sort as the values compare.
 */
#pragma once

#include "base/buffer.h"

enum {
    TERM_MAX_NAME = 512,
    TERM_MAX_TEXT = 128,     /* a longer text is filed by its beginning and its digest */
    TERM_MAX_FIELDS = 10000, /* of one config */
};

enum subject {
    SUBJECT_CONFIG = 'c',   /* the node's config, and those that it inherits */
    SUBJECT_PROGRESS = 'p', /* a run's budget, and a checkpoint's position */
    SUBJECT_NODE = 'n',     /* other facts, such as its author and its ancestors */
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

/*
 * Whether a value compares as a number. So do the strings that stand for huge integers and
 * infinities.
 */
bool terms_is_number(const json_t *value);
