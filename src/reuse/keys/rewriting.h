/*
 * Brings all the models that some equations join to one form.
 *
 * An equation says that some fields, with these values, may be replaced by the same fields with
 * those. Each is turned into a rule that points from the larger side to the smaller, in a fixed
 * order of fields and values, so rewriting always ends. Every rule follows from the equations, so
 * two models that reach one form are equivalent. Without that there would be false hits.
 *
 * The converse needs more. Where two rules apply to one model and lead different ways, their two
 * outcomes are equivalent too, and become a further rule. This is Knuth and Bendix's completion.
 * After it, the form does not depend on the order in which the rules are tried or were declared.
 */
#pragma once

#include "reuse/keys/trail.h"

struct rewriting;

/* One field of an equation. A value is NULL where the field is absent. */
struct equated {
    const char *name;
    const json_t *left;
    const json_t *right;
    bool left_is_any; /* then `right` is NULL */
};

/* The scope owns it, and must also outlast the values of its equations. */
struct rewriting *rewriting_new(struct scope *scope);

/* `trail` is what a use of the equation adds to a node's. Values given earlier are preferred. */
void rewriting_add(struct rewriting *rewriting, const struct equated *fields, size_t count,
                   struct bytes trail);

/*
 * Makes the rules, after which threads may share them. False if that was given up as too much work.
 * The rules so far are still true, but some equivalent models then keep different forms.
 */
bool rewriting_complete(struct rewriting *rewriting);

/* Rewrites `fields`, an object of names and values, and appends the steps to `trail`. */
void rewriting_apply(const struct rewriting *rewriting, json_t *fields, struct buffer *trail);
