/* Paths name fields as JSON Pointers do, but with wildcards. See docs/reference/profiles.md. */
#pragma once

#include "config/place.h"

enum {
    PATH_MAX_TEXT = 1024,
    PATH_MAX_SEGMENTS = 16,
};

enum segment_kind {
    SEGMENT_KEYS,    /* `lr` or `{lr,momentum}`; digits also name a position in an array */
    SEGMENT_GLOB,    /* `log_*`; a lone `*` also names every element of an array */
    SEGMENT_ELEMENT, /* `[type=Log*]` */
    SEGMENT_DEEP,    /* `**`: any number of levels, or none */
};

struct segment {
    enum segment_kind kind;
    struct bytes text;  /* as written */
    const char *member; /* of SEGMENT_ELEMENT */
    const char **parts; /* the keys, or else the pieces of text around each `*` */
    size_t count;
};

struct path {
    const char *text;
    struct segment *segments;
    size_t count;
};

/* The path borrows `text`. An error points to `place`. */
bool path_parse(struct scope *scope, const char *text, const struct place *place, struct path *path,
                struct error *err);

/* Whether the path is a JSON Pointer to one field. */
bool path_is_plain(const struct path *path);

/* The value at a plain path, or NULL. */
json_t *path_get(const struct path *path, const json_t *root);

/* The first says whether the two paths could name the same field. The second says whether `a` could
 * name something inside a field that `b` names. */
bool path_may_overlap(const struct path *a, const struct path *b);
bool path_may_enter(const struct path *a, const struct path *b);

/* Whether a segment names `value`, which is the last step of `place`. In linear time. */
bool segment_matches(const struct segment *segment, const struct place *place, const json_t *value);

/* Reads the first key of a JSON Pointer that is not empty, and moves `pointer` past it. */
const char *pointer_next_key(struct scope *scope, const char **pointer);

/* Whether `key` is all digits, and so may be a position. */
bool path_key_is_position(const char *key);
