#include "reuse/reason.h"

#include "base/number.h"

#include <math.h>

static const struct schedule without_budget = {.by_rules.reason =
                                                   "a run without a budget shares with no other"};

const struct schedule *schedule_for(const struct schedule schedules[UNIT_NONE],
                                    struct budget budget)
{
    return budget.unit == UNIT_NONE ? &without_budget : &schedules[budget.unit];
}

const char *action_name(enum action action)
{
    static const char *const names[] = {"start", "resume", "done", "wait"};
    return names[action];
}

const char *budget_text(struct scope *scope, struct budget budget)
{
    if (budget.unit == UNIT_NONE)
        return "no budget";
    const char *name = unit_name(budget.unit);
    return scope_format(scope, "%s %.*s", number_format(budget.amount).text,
                        (int)strlen(name) - (budget.amount == 1), name);
}

/* "epoch 10", in the run's own unit if the checkpoint has that. */
static const char *position_text(struct scope *scope, const struct checkpoint *checkpoint)
{
    const double epoch = checkpoint->position[UNIT_EPOCHS];
    const double step = checkpoint->position[UNIT_STEPS];
    if (!isnan(step) && (isnan(epoch) || checkpoint->budget.unit == UNIT_STEPS))
        return scope_format(scope, "step %s", number_format(step).text);
    return isnan(epoch) ? "its end" : scope_format(scope, "epoch %s", number_format(epoch).text);
}

/* Of the schedules of the two runs, the one that shares less. */
static const char *schedule_text(const struct schedule schedules[UNIT_NONE], struct budget trained,
                                 struct budget wanted)
{
    const bool is_theirs =
        schedules[trained.unit].by_rules.keep < schedules[wanted.unit].by_rules.keep;
    return schedules[is_theirs ? trained.unit : wanted.unit].by_rules.reason;
}

static const char *reason_for_use(struct scope *scope, const struct schedule schedules[UNIT_NONE],
                                  const struct checkpoint *checkpoint, struct budget wanted,
                                  enum fit fit)
{
    const char *position = position_text(scope, checkpoint);
    if (budget_equal(checkpoint->budget, wanted) && isnan(checkpoint->position[UNIT_EPOCHS]) &&
        isnan(checkpoint->position[UNIT_STEPS]))
        return "this run has finished";
    if (budget_equal(checkpoint->budget, wanted))
        return scope_format(scope, "this run has %s %s",
                            checkpoint->final ? "ended, at" : "reached", position);

    const bool is_early_stop =
        fit == FIT_DONE && !(checkpoint->position[wanted.unit] >= wanted.amount);
    return scope_format(scope, "the run of %s is the same as this one up to %s%s: %s",
                        budget_text(scope, checkpoint->budget), position,
                        is_early_stop ? ", where it stopped early" : "",
                        schedule_text(schedules, checkpoint->budget, wanted));
}

const char *reason_for_fit(struct scope *scope, const struct schedule schedules[UNIT_NONE],
                           const struct checkpoint *checkpoint, const struct question *question)
{
    const struct budget wanted = question->budget;
    const enum fit fit = verdict_fit(schedules, checkpoint, question);
    switch (fit) {
    case FIT_INVALID:
        return "it has been invalidated, so a new result here may need a claim";
    case FIT_MISSING:
        return "it is missing, or has been overwritten";
    case FIT_SPLICED:
        return "it was resumed from another budget's checkpoint, which the schedule rules no "
               "longer allow";
    case FIT_PAST_BUDGET:
        return scope_format(scope, "it is past the budget of %s", budget_text(scope, wanted));
    case FIT_NO_BUDGET:
        return without_budget.by_rules.reason;
    case FIT_NO_RATE:
        return "it does not record both its epoch and its step, so the units cannot be compared";
    case FIT_PAST_LIMIT:
        return scope_format(scope, "by %s, a run of %s differs from one of %s: %s",
                            position_text(scope, checkpoint),
                            budget_text(scope, checkpoint->budget), budget_text(scope, wanted),
                            schedule_text(schedules, checkpoint->budget, wanted));
    case FIT_WEIGHTS_ONLY:
        return "it holds only the weights, so it cannot be resumed";
    case FIT_OTHER_LAYOUT:
        return scope_format(scope, "its layout is %s", checkpoint->layout);
    default:
        return reason_for_use(scope, schedules, checkpoint, wanted, fit);
    }
}

const char *reason_for_verdict(struct scope *scope, const struct progress *progress,
                               const struct question *question, const struct verdict *verdict)
{
    const struct hold *hold = verdict->hold;
    if (hold && budget_equal(hold->budget, question->budget))
        return scope_format(scope, "%s holds this run", hold->holder);
    if (hold)
        return scope_format(scope, "%s holds the run of %s, whose checkpoints this one can use",
                            hold->holder, budget_text(scope, hold->budget));
    if (verdict->checkpoint)
        return reason_for_fit(scope, progress->schedules, verdict->checkpoint, question);
    if (!verdict->skipped[0])
        return "this model has no checkpoint yet";
    return scope_format(scope, "no checkpoint can be used; as for the nearest, %s",
                        reason_for_fit(scope, progress->schedules, verdict->skipped[0], question));
}
