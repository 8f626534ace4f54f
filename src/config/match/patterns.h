/* A set of paths and names, compiled so that one walk of a tree finds all that they match. */
#pragma once

#include "config/match/names.h"
#include "config/match/path.h"

/* These bound the work for each field of a tree. */
enum {
    PATTERNS_MAX_SEGMENTS = 4608, /* with each choice written out */
    PATTERNS_MAX_WILDCARDS = 144,
    PATTERNS_MAX_NAMES = 704,
};

/* Zeroed, it is an empty set. Threads may share it once it is built. */
struct patterns {
    struct state **states; /* of a trie, the root first */
    size_t state_count;
    size_t segment_count;
    size_t wildcard_count;
    size_t next_rank;
    struct names names;
};

/* Each is false past a limit. What is added first wins. The set borrows the arguments. */
bool patterns_add_path(struct scope *scope, struct patterns *patterns, const struct path *path,
                       const void *rule);
bool patterns_add_name(struct scope *scope, struct patterns *patterns, const char *name,
                       const void *rule);

struct match {
    struct match *parent; /* for a member of the root, a match whose own parent is NULL */
    const struct place *place;
    json_t *value;
    const struct target *target; /* the best match, or NULL if nothing matches */
    json_t *replacement;         /* a visitor may put a new reference here, to replace the value */
    void *note;                  /* for the visitor's own use */
};

enum walk_action {
    WALK_INTO,
    WALK_PAST,
    WALK_REMOVE,
    WALK_STOP, /* nothing more is visited */
};

typedef enum walk_action walk_visitor(void *context, struct match *match);

struct walk {
    void *context;
    walk_visitor *visit;
    /* If set, values that it rejects are not matched or visited. Their children still are. */
    bool (*wants)(const json_t *value);
    /* If set, rules that it rejects are ignored. */
    bool (*accepts)(void *context, const void *rule, const json_t *value);
    bool visits_all; /* not only what matches */
    bool is_deepest_first;
    /* Errs towards matching: an array position matches every element, and [member=value] also
     * matches an element without that member. */
    bool is_loose;
};

/* Visits what is in `root`. The tree changes only where a visit asks for that. */
void patterns_walk(const struct patterns *patterns, json_t *root, const struct walk *walk);

/* The same for every string, with no patterns. */
void walk_strings(const json_t *root, walk_visitor *visit_string, void *context);
