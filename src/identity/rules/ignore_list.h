/* The entries of a request's `ignore`, and which fields they name. Only the ignore rule uses it. */
#pragma once

#include "config/place.h"

/* A field is known by its dotted path, such as `trainer.log_every`, with `_` for each `-`. */
struct ignored_entry {
    const char *text;    /* as an ID holds it */
    const char *section; /* the config that it applies to */
    struct bytes path;
    bool is_pointer; /* it names this one path; a name matches at any depth */
    size_t index;    /* in the request's list; SIZE_MAX if the config listed it */
    bool has_matched;
    const char *obstacle; /* why something that it names still counts, or NULL */
};

enum {
    IGNORED_MOST = 100
};

struct ignored {
    struct scope *scope;
    const char *section; /* of the config that is being read */
    struct ignored_entry entries[2 * IGNORED_MOST];
    size_t count;
};

/* Adds an array of names and pointers, which lies at `place`. Names apply to `subject`. */
bool ignored_add(struct ignored *ignored, const json_t *list, const char *subject,
                 const struct place *place, struct error *err);

/* Appends a key to a dotted path. */
void ignored_extend_path(struct buffer *path, struct bytes key);

/* Finds an entry that names the field at `path`, or one above it whose path is longer than
 * `checked` bytes. Marks all such entries as matched. */
struct ignored_entry *ignored_find(struct ignored *ignored, struct bytes path, size_t checked);

/* The sorted texts of the entries for the present section, without repeats. */
json_t *ignored_texts(const struct ignored *ignored);
