/*
 * How far two runs of one model are the same training, though their budgets differ.
 *
 * A model's ID leaves out the budget, so something else has to show that the budget made no
 * difference up to a checkpoint: the schedule rules, or what the launcher declared. Without such a
 * basis nothing is shared. Otherwise a run of 8 epochs would resume from one whose learning rate
 * had already been annealed to zero over 4.
 */
#pragma once

#include "reuse/checkpoint.h"

/* The limit on runs of that unit, once the declaration is taken into account. */
struct limit sharing_rule(const struct schedule schedules[UNIT_NONE],
                          const struct declaration *declaration, enum unit unit);

/*
 * The last position, in the unit of `wanted`, at which the two runs are the same. `rate` is steps
 * per epoch; if that is needed and is NaN, so is the result.
 */
double sharing_limit(const struct schedule schedules[UNIT_NONE],
                     const struct declaration *declaration, struct budget trained,
                     struct budget wanted, double rate);

/* The limit that can be hoped for: until there is a rate, some steps are taken to be no epochs. */
double sharing_reach(const struct progress *progress, const struct declaration *declaration,
                     struct budget trained, struct budget wanted);

/* The checkpoint's own declaration, unless it was resumed from one that used the budget. */
const struct declaration *sharing_declaration(const struct checkpoint *checkpoint);

/* "config", "profile", "code" or "declared": why a checkpoint may serve another budget. */
const char *sharing_basis(const struct schedule schedules[UNIT_NONE],
                          const struct checkpoint *checkpoint);

/* The schedules of the checkpoint's own model, given those of the asker. */
static inline const struct schedule *sharing_schedules(const struct schedule schedules[UNIT_NONE],
                                                       const struct checkpoint *checkpoint)
{
    return checkpoint->peer ? checkpoint->peer->schedules : schedules;
}
