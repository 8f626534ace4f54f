/* A set of names, each of which matches a key at any depth, in snake, camel or kebab case.
 *
 * A key is first folded: `_` goes between a lower-case letter or digit and a capital, letters are
 * lower-cased, and `-` and `.` become `_`. It matches if it then is the name, or ends in `_` and
 * the name. A `*` at either end of a name stands for any text. */
#pragma once

#include "config/place.h"

enum {
    NAME_MAX_TEXT = 64
};

/* What a name or a path stands for. Of several that match, the lowest rank wins. */
struct target {
    const void *rule;
    size_t rank;
};

/* Tracks the best target offered so far. If `accepts` is not NULL, targets that it rejects are
 * ignored. */
struct choice {
    bool (*accepts)(void *context, const void *rule, const json_t *value);
    void *context;
    const json_t *value;
    const struct target *best;
};

void choice_offer(struct choice *choice, const struct target *target);

/* Zeroed, it is an empty set. */
struct names {
    struct name_index *index;
    size_t count;
};

bool name_check(const char *name, const struct place *place, struct error *err);

/* `text` has passed name_check. The set borrows it. */
void names_add(struct scope *scope, struct names *names, const char *text, struct target target);

/* Offers the target of each name that `key` matches. */
void names_match(const struct names *names, struct bytes key, struct choice *choice);

/* Writes at most 2 * `key.size` bytes, and returns how many. */
size_t name_fold(struct bytes key, char *folded);
