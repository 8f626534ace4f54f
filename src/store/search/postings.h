/* The postings of some neighbouring nodes of a block, as they are gathered. */
#pragma once

#include "store/engine/param.h"

enum {
    POSTINGS_MAX_NODES = 1024
};

struct postings {
    json_t *numbers; /* of each term, from 0 */
    struct buffer bitmaps;
};

struct postings postings_new(struct scope *scope);

/* The term's number, which it gets when it is first seen. */
uint32_t postings_number(struct postings *postings, struct bytes term);

size_t postings_count(const struct postings *postings);

/* Says that the nth node has a term. */
void postings_mark(struct postings *postings, uint32_t number, size_t nth);

/* The table `posting`'s term, first and bits, as three arrays. Node 0 is at `place`. */
void postings_encode(const struct postings *postings, struct scope *scope, int64_t place,
                     struct param arrays[3]);
