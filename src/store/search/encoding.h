/*
 * The bytes of a term, for the two files that must agree on them: terms.c, which files a node under
 * its terms, and clauses.c, which asks for them.
 *
 * Terms are stored in the index, which servers of other releases read and write too. If their
 * encoding changed, searches would silently miss the nodes that were indexed the other way.
 */
#pragma once

#include "store/search/terms.h"

/* The first byte of a value, which tells how the rest is encoded. */
enum {
    AS_JSON = 'j',
    AS_NUMBER = 'n',
    AS_ROUGH = 'r', /* a number cut to its first digit, so that a wide range reads few terms */
    AS_TEXT = 't',
};

enum {
    ROUGH_SIZE = 4 /* the sign, the exponent and one digit */
};

/* Empties `term`, and writes all that comes before the value. If `as` is 0, there is no value. */
void term_begin(struct buffer *term, enum subject subject, struct bytes name, char as);
void term_add_text(struct buffer *term, struct bytes text);

/* Each replaces what `term` holds by a whole term. */
void term_make(struct buffer *term, enum subject subject, struct bytes name, char as,
               const json_t *value);
void term_make_fact(struct buffer *term, const char *name, struct bytes value);

/* How many bytes term_begin writes for a term with a value. */
size_t term_head_size(struct bytes name);

/* Turns a term that is AS_NUMBER into the one that is AS_ROUGH. */
void term_roughen(struct buffer *term, struct bytes name);

bool term_is_container(const json_t *value);

/* Only a flat value is filed whole, since a nested one would be read once for each of its levels.
 */
bool term_is_flat(const json_t *value);
