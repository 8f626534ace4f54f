/* One config on its way through a ruleset, and what every rule needs in order to change it. */
#pragma once

#include "identity/profile/ruleset.h"

struct pass {
    struct scope *scope;
    const struct ruleset *ruleset;
    json_t *config;

    /* Where the config is in the request. The members that `moved` lists are at `moved_from`. */
    const struct place *origin;
    const json_t *moved;
    const struct place *moved_from;

    struct ignored *ignored; /* what the request asks to ignore, or NULL */
    bool is_stored;          /* its secrets have been digested once already */
    bool has_lost_order;     /* its keys were sorted when it was stored */
    json_t *steps;           /* if not NULL, an array that is told what each rule did */
    struct buffer *takings;  /* if not NULL, gets the rule and pointer of what does not count */

    struct budget budget;
    json_t *taken;         /* what the rules took out, by pointer into the config; or NULL */
    bool has_references;   /* some string held a `${` */
    bool has_placeholders; /* some string of a Transformers dump stood for its value */
    size_t noted;          /* about how many bytes `steps` and `taken` hold */
    struct buffer pointer; /* reused for each pointer of `taken` */
};

/* Turns a place in the config into a place in the request. */
const struct place *pass_place(const struct pass *pass, const struct place *place);

/* Walks the config with one list's patterns. Unless the walk has a context, it gets the pass. */
void pass_walk(struct pass *pass, enum list list, struct walk walk);

/* Adds to `steps`, if they are wanted. `from` and `to` may be NULL, and are then left out. */
void pass_note_step(struct pass *pass, const char *rule, const struct place *place,
                    const json_t *from, const json_t *to);

/* The same for a value that is left out of the ID or hidden, which `takings` lists too. */
void pass_note_taking(struct pass *pass, const char *rule, const struct place *place,
                      const json_t *from, const json_t *to);

/* Adds to `taken`. */
void pass_keep_taken(struct pass *pass, const char *pointer, json_t *value);

/* Notes that `rule` takes a value out of the config, and keeps it with whatever may be a secret
 * masked. `key` is the name that the value goes by, and may be NULL. */
void pass_take_masked(struct pass *pass, const char *rule, const struct place *place,
                      const char *key, json_t *value);

/* Notes that a list's rule takes the field out of the config. A visitor returns the result. */
enum walk_action pass_take(struct pass *pass, enum list list, const struct match *match);
