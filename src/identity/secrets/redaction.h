/*
 * A redaction replaces one text, wherever it occurs, by a marker of its own. Only the text's digest
 * is kept, so it is found by hashing the places at which it might be.
 *
 * What is stored and what is sent later must come out the same, or a launch would no longer find
 * its results. So redactions always apply in the order in which they were made. And no two texts
 * share a marker, or two trainings that differ in a redacted value could be taken for each other.
 */
#pragma once

#include "identity/node.h"

#define REDACTION_MARK "redacted-" /* how each marker begins */

enum {
    REDACTION_MIN_SIZE = 8,
    REDACTIONS_MAX = 50000,
};

struct redaction {
    struct id digest;
    size_t size;
    unsigned tail; /* 16 bits of a hash of its last bytes, which rule out nearly every place */
    bool is_plain; /* it does not look random, and so may mean something */
};

/* Zeroed, it has none. Threads may share it. */
struct redactions {
    const struct redaction *items;
    size_t count;
    const uint16_t *first; /* for each tail, the number of the first item with it, from 1 */
    const uint16_t *next;  /* for each item, likewise the next with its tail */
};

/* `text` has at least REDACTION_MIN_SIZE bytes. */
struct redaction redaction_of(struct bytes text);
const char *redaction_marker(struct scope *scope, const struct redaction *redaction);

/* Borrows `items`, of which there are at most REDACTIONS_MAX. */
struct redactions redactions_open(struct scope *scope, const struct redaction *items, size_t count);

/* One use of the redactions. */
struct redactor {
    struct scope *scope;
    const struct redactions *all;
    size_t *hits;       /* if not NULL, counts for each redaction the strings that had its text */
    bool has_hit_plain; /* it has replaced a text that is plain */
};

/* Each gives a copy in the scope, or else its argument if there is nothing to replace. The second
 * takes valid JSON, and changes only its strings. The third also takes NULL. */
struct bytes redact_text(struct redactor *redactor, struct bytes text);
struct bytes redact_json(struct redactor *redactor, struct bytes json);
json_t *redact_tree(struct redactor *redactor, json_t *value);

/* Redacts a sealed node's config and `taken`. It keeps its ID. */
void redact_node(struct redactor *redactor, struct node *node);
