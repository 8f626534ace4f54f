/*
 * The inputs of a result: the files and other things that its training read, each with a digest.
 *
 * A result serves a launcher only if the launcher has given every one of those names, with the same
 * digest. A name that was not given is not assumed to be equal; if it were, an edited file would
 * get the result that was made from the old one.
 */
#pragma once

#include "base/digest.h"
#include "base/scope.h"

enum {
    INPUTS_MAX_RECORDED = 10000, /* names in one record or heartbeat */
    INPUTS_MAX_GIVEN = 100000,   /* names in one question, which covers many records */
};

/* The digest of an input that had no one content during the training. It equals nothing. */
#define INPUT_CHANGED "changed"

/* The digest of a path that the training tried and did not find. */
#define INPUT_ABSENT "absent"

/* Many results share one set, so it is compared with a question once, and keeps the answer. */
struct input_set {
    struct id id;
    struct bytes text; /* a JSON object of names and digests; no data if it was not fetched */

    const json_t *digests; /* the text, once it has been compared. Until then it serves nobody */

    /* What inputs_compare found: the first name of each kind, or NULL. */
    const char *differing; /* given with another digest */
    const char *untold;    /* given as null: the launcher cannot tell */
    const char *unasked;   /* not given */

    /* Of a set that equivalences have changed (keys/conditions.h); otherwise NULL. */
    const json_t *edited;   /* the new digests of the recorded inputs that were edited harmlessly */
    const json_t *rests_on; /* as keys, the IDs of the equivalences that say so */
    const json_t *declared; /* as keys, the names whose digests come from a declaration */

    const json_t *added_to; /* so that inputs_add_unasked goes through the names only once */
};

/* `given` has a digest or null for each name, and may be NULL. */
void inputs_compare(struct scope *scope, struct input_set *set, const json_t *given);

/* Adds the names that `given` lacks to the keys of `names`, unless a question could not hold them.
 */
void inputs_add_unasked(struct input_set *set, const json_t *given, json_t *names);
