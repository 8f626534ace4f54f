#include "reuse/sharing.h"

#include <math.h>

static const struct limit *rule_of_profile(const struct schedule schedules[UNIT_NONE],
                                           const struct declaration *declaration, enum unit unit)
{
    static const struct limit without_budget = {.reason =
                                                    "a run without a budget shares with no other"};
    static const struct limit uses_budget = {.reason = "the program uses the budget"};
    if (unit == UNIT_NONE)
        return &without_budget;
    if (declaration->budget_free == BUDGET_FREE_NO)
        return &uses_budget;
    return declaration->budget_free == BUDGET_FREE_YES ? &schedules[unit].if_budget_free
                                                       : &schedules[unit].by_rules;
}

/* A declared decay can only tighten the profile's rule. */
struct limit sharing_rule(const struct schedule schedules[UNIT_NONE],
                          const struct declaration *declaration, enum unit unit)
{
    struct limit rule = *rule_of_profile(schedules, declaration, unit);
    const struct budget decay = declaration->decay;
    if (decay.amount == 0 || rule.keep == 0)
        return rule;

    rule.pointer = NULL;
    rule.reason = "the run was declared to end in a decay";
    if (decay.unit == UNIT_NONE)
        rule.keep = fmin(rule.keep, 1 - decay.amount);
    else if (rule.tail.amount == 0 || rule.tail.unit == decay.unit)
        rule.tail = (struct budget){decay.unit, fmax(rule.tail.amount, decay.amount)};
    else
        rule = (struct limit){.reason = "the declared decay is in another unit than the config's"};
    return rule;
}

static double convert(struct budget length, enum unit unit, double rate)
{
    if (length.unit == unit || length.amount == 0)
        return length.amount;
    return unit == UNIT_STEPS ? length.amount * rate : length.amount / rate;
}

/* Up to where a run of this budget is the same as any longer one. */
static double limit_of(const struct limit *rule, struct budget budget, enum unit unit, double rate)
{
    const double shortest = convert(rule->shortest, budget.unit, rate);
    if (isnan(shortest) || budget.amount < shortest)
        return isnan(shortest) ? NAN : 0;
    if (rule->whole_epochs && budget.unit == UNIT_EPOCHS)
        budget.amount = floor(budget.amount);
    return rule->keep * convert(budget, unit, rate) - convert(rule->tail, unit, rate);
}

double sharing_limit(const struct schedule schedules[UNIT_NONE],
                     const struct declaration *declaration, struct budget trained,
                     struct budget wanted, double rate)
{
    const struct limit their_rule = sharing_rule(schedules, declaration, trained.unit);
    const struct limit our_rule = sharing_rule(schedules, declaration, wanted.unit);
    if (their_rule.keep == 0 || our_rule.keep == 0)
        return 0;
    const double theirs = limit_of(&their_rule, trained, wanted.unit, rate);
    const double ours = limit_of(&our_rule, wanted, wanted.unit, rate);
    return isnan(theirs) || isnan(ours) ? NAN : fmax(0, fmin(theirs, ours));
}

double sharing_reach(const struct progress *progress, const struct declaration *declaration,
                     struct budget trained, struct budget wanted)
{
    const double rate = progress_rate(progress);
    return sharing_limit(progress->schedules, declaration, trained, wanted,
                         isnan(rate) ? INFINITY : rate);
}

const struct declaration *sharing_declaration(const struct checkpoint *checkpoint)
{
    const struct checkpoint *link = checkpoint;
    for (; link && !link->summary; link = link->from)
        if (link->declaration.budget_free == BUDGET_FREE_NO)
            return &link->declaration;
    return link && link->summary->use_of_budget ? link->summary->use_of_budget
                                                : &checkpoint->declaration;
}

const char *sharing_basis(const struct schedule schedules[UNIT_NONE],
                          const struct checkpoint *checkpoint)
{
    if (checkpoint->declaration.budget_free == BUDGET_FREE_YES)
        return checkpoint->declaration.basis;
    return sharing_schedules(schedules, checkpoint)[checkpoint->budget.unit].rests_on_profile
               ? "profile"
               : "config";
}
