#include "reuse/checkpoint.h"

#include "config/members.h"

#include <math.h>

struct declaration declaration_of(const json_t *budget_free, const char *basis,
                                  const char *budget_use, const json_t *decay)
{
    struct declaration declaration = {.decay = budget_of_config(decay)};
    if (declaration.decay.unit == UNIT_NONE)
        declaration.decay.amount = member_number(decay, "fraction", 0);
    if (json_is_true(budget_free)) {
        declaration.budget_free = BUDGET_FREE_YES;
        declaration.basis = basis ? basis : "declared";
    } else if (json_is_false(budget_free)) {
        declaration.budget_free = BUDGET_FREE_NO;
        declaration.budget_use = budget_use;
    }
    return declaration;
}

void declaration_put(const struct declaration *declaration, json_t *object)
{
    const struct budget decay = declaration->decay;
    json_t *budget_free = declaration->budget_free == BUDGET_FREE_UNSTATED
                              ? json_null()
                              : json_boolean(declaration->budget_free == BUDGET_FREE_YES);
    json_object_update_new(object,
                           json_pack("{s:o, s:s?, s:s?}", "budget_free", budget_free, "basis",
                                     declaration->basis, "budget_use", declaration->budget_use));
    if (decay.amount > 0)
        json_object_set_new(object, "decay",
                            json_pack("{s:f}",
                                      decay.unit == UNIT_NONE ? "fraction" : unit_name(decay.unit),
                                      decay.amount));
}

double checkpoint_position(const struct checkpoint *checkpoint, enum unit unit)
{
    return unit == UNIT_NONE ? NAN : checkpoint->position[unit];
}

double checkpoint_rate(const struct checkpoint *checkpoint)
{
    const double epoch = checkpoint->position[UNIT_EPOCHS];
    const double step = checkpoint->position[UNIT_STEPS];
    return epoch > 0 && step > 0 ? step / epoch : NAN;
}

bool checkpoint_is_early_stop(const struct checkpoint *checkpoint)
{
    const struct budget own = checkpoint->budget;
    return checkpoint->final && checkpoint_position(checkpoint, own.unit) <= own.amount - 1;
}

bool checkpoint_completes(const struct checkpoint *checkpoint, struct budget budget)
{
    if (checkpoint->intermediate)
        return false;
    return checkpoint_position(checkpoint, budget.unit) >= budget.amount ||
           checkpoint_is_early_stop(checkpoint) ||
           (checkpoint->final && budget_equal(checkpoint->budget, budget));
}

const char *checkpoint_outcome(const struct checkpoint *checkpoint)
{
    if (!checkpoint_completes(checkpoint, checkpoint->budget))
        return NULL;
    return checkpoint_is_early_stop(checkpoint) ? "stopped_early" : "finished";
}

int checkpoint_compare(const struct checkpoint *a, const struct checkpoint *b, enum unit unit)
{
    const enum unit first = unit == UNIT_NONE ? UNIT_STEPS : unit;
    const enum unit order[] = {first, first == UNIT_STEPS ? UNIT_EPOCHS : UNIT_STEPS};
    bool are_comparable = false;
    for (size_t i = 0; i < ARRAY_LEN(order); i++) {
        const double difference = a->position[order[i]] - b->position[order[i]];
        if (difference > 0 || difference < 0)
            return difference > 0 ? 1 : -1;
        are_comparable |= difference == 0;
    }
    return are_comparable ? 0 : !isnan(a->position[first]) - !isnan(b->position[first]);
}

const struct checkpoint *progress_find(const struct progress *progress, const struct id *id)
{
    for (size_t i = progress->checkpoint_count; i--;)
        if (id_equal(&progress->checkpoints[i].id, id))
            return &progress->checkpoints[i];
    return NULL;
}

double progress_rate(const struct progress *progress)
{
    if (progress->rate)
        return *progress->rate;
    double rate = NAN;
    for (size_t i = progress->checkpoint_count; i-- && isnan(rate);)
        if (!progress->checkpoints[i].invalid)
            rate = checkpoint_rate(&progress->checkpoints[i]);
    return rate;
}

/* A run's result may have been recorded after the loop, and then says nothing of the loop's own
 * checkpoints. So it counts only if there is nothing else. */
static int rank_as_telling(const struct checkpoint *checkpoint, struct budget budget)
{
    return 2 * !checkpoint->final + budget_equal(checkpoint->budget, budget);
}

const struct checkpoint *checkpoint_more_telling(const struct checkpoint *found,
                                                 const struct checkpoint *newer,
                                                 struct budget budget)
{
    if (newer->invalid || peer_is_other(newer->peer))
        return found;
    return !found || rank_as_telling(newer, budget) >= rank_as_telling(found, budget) ? newer
                                                                                      : found;
}

struct declaration progress_declaration(const struct progress *progress, struct budget budget)
{
    const struct checkpoint *found = NULL;
    for (size_t i = 0; i < progress->checkpoint_count; i++)
        found = checkpoint_more_telling(found, &progress->checkpoints[i], budget);
    return found ? found->declaration : (struct declaration){0};
}
