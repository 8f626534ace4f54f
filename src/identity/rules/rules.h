/* Runs a ruleset over one config, in place. */
#pragma once

#include "identity/profile/ruleset.h"
#include "identity/rules/references.h"

struct pass {
    struct scope *scope;
    const struct ruleset *ruleset;
    json_t *config;

    /* Where the config is in the request. The members that `moved` lists are at `moved_from`. */
    const struct place *origin;
    const json_t *moved;
    const struct place *moved_from;

    bool is_stored; /* its secrets have been digested once already */
    json_t *steps;  /* if not NULL, an array that is told what each rule did */

    struct budget budget;
    json_t *taken;         /* by pointer into the config; NULL if nothing was */
    bool has_references;   /* some string held a `${` */
    bool has_placeholders; /* some string of a Transformers dump stood for its value */
    size_t noted;          /* how much `steps` and `taken` hold */
    struct buffer pointer; /* room to work in */
};

/* The first rule, which comes before anything is read from the config. It sets the `has_` flags. */
void rules_hide_secrets(struct pass *pass);

/* The rest, from the budget to the defaults. */
void rules_normalize(struct pass *pass);

/* Only the count-or-fraction rule. */
void rules_mark_fractions(struct pass *pass);

/* Moves the fields that only the encoder reads to another pass, with what was taken from them. */
struct pass rules_split_encoder(struct pass *pass);

/* Refuses a string whose value lies outside the config: a reference, or a placeholder. */
bool rules_check_resolved(const struct pass *pass, const struct elsewhere *elsewhere,
                          struct error *err);

/* A place in the config, as a place in the request. */
const struct place *pass_place(const struct pass *pass, const struct place *place);
