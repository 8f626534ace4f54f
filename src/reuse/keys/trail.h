/*
 * A trail records which equivalences took a node to its reuse key. What two nodes with one key do
 * not have in common is what makes them equivalent, so a step that occurs twice cancels out.
 * Trails are stored, as a series of steps.
 */
#pragma once

#include "base/buffer.h"
#include "base/digest.h"

enum step_kind {
    STEP_CHANGE = 'c', /* the equivalence changed some fields */
    STEP_INPUTS = 'i', /* its edited inputs are harmless to this node */
};

struct step {
    unsigned char kind;
    unsigned char equivalence[8]; /* how its ID begins */
    unsigned char value[4];       /* of a field that may hold any value: how its digest begins */
};

struct step step_of(enum step_kind kind, const struct id *equivalence);

static inline const struct step *trail_steps(struct bytes trail)
{
    return (const struct step *)trail.data;
}

static inline size_t trail_length(struct bytes trail)
{
    return trail.size / sizeof(struct step);
}

/* Sorts the steps, and cancels those that occur twice. */
struct bytes trail_finish(struct buffer *steps);

/* Whether a finished trail has a step of that kind by the equivalence. */
bool trail_has(struct bytes trail, enum step_kind kind, const struct id *equivalence);
