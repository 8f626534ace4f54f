#include "reuse/verdict.h"

#include <math.h>

/* Allows for rounding in keep * budget, and is far less than a step. */
static const double slack = 1 + 1e-12;

const struct checkpoint *progress_find(const struct progress *progress, const struct id *id)
{
    for (size_t i = 0; i < progress->checkpoint_count; i++)
        if (id_equal(&progress->checkpoints[i].id, id))
            return &progress->checkpoints[i];
    return NULL;
}

static double rate_of(const struct checkpoint *checkpoint)
{
    const double epoch = checkpoint->position[UNIT_EPOCHS];
    const double step = checkpoint->position[UNIT_STEPS];
    return epoch > 0 && step > 0 ? step / epoch : NAN;
}

double verdict_rate(const struct progress *progress)
{
    double rate = NAN;
    for (size_t i = progress->checkpoint_count; i-- && isnan(rate);)
        if (!progress->checkpoints[i].invalid)
            rate = rate_of(&progress->checkpoints[i]);
    return rate;
}

static double convert(struct budget length, enum unit unit, double rate)
{
    if (length.unit == unit || length.amount == 0)
        return length.amount;
    return unit == UNIT_STEPS ? length.amount * rate : length.amount / rate;
}

static double limit_of(const struct schedule schedules[UNIT_NONE], struct budget budget,
                       enum unit unit, double rate)
{
    const struct limit *schedule = &schedules[budget.unit].by_rules;
    const double shortest = convert(schedule->shortest, budget.unit, rate);
    if (isnan(shortest) || budget.amount < shortest)
        return isnan(shortest) ? NAN : 0;
    if (schedule->whole_epochs && budget.unit == UNIT_EPOCHS)
        budget.amount = floor(budget.amount);
    return schedule->keep * convert(budget, unit, rate) - convert(schedule->tail, unit, rate);
}

double verdict_limit(const struct schedule schedules[UNIT_NONE], struct budget trained,
                     struct budget wanted, double rate)
{
    if (trained.unit == UNIT_NONE || wanted.unit == UNIT_NONE ||
        schedules[trained.unit].by_rules.keep == 0 || schedules[wanted.unit].by_rules.keep == 0)
        return 0;
    const double theirs = limit_of(schedules, trained, wanted.unit, rate);
    const double ours = limit_of(schedules, wanted, wanted.unit, rate);
    return isnan(theirs) || isnan(ours) ? NAN : fmax(0, fmin(theirs, ours));
}

double verdict_reach(const struct progress *progress, struct budget trained, struct budget wanted)
{
    const double rate = verdict_rate(progress);
    return verdict_limit(progress->schedules, trained, wanted, isnan(rate) ? INFINITY : rate);
}

static double position_in(const struct checkpoint *checkpoint, enum unit unit)
{
    return unit == UNIT_NONE ? NAN : checkpoint->position[unit];
}

/* FIT_RESUME if the checkpoint serves the budget, or else why not. */
static enum fit serves(const struct schedule schedules[UNIT_NONE],
                       const struct checkpoint *checkpoint, struct budget wanted)
{
    if (budget_equal(checkpoint->budget, wanted))
        return FIT_RESUME;
    if (checkpoint->budget.unit == UNIT_NONE || wanted.unit == UNIT_NONE)
        return FIT_NO_BUDGET;

    const double position = checkpoint->position[wanted.unit];
    const double limit = verdict_limit(schedules, checkpoint->budget, wanted, rate_of(checkpoint));
    if (position > wanted.amount)
        return FIT_PAST_BUDGET;
    if (limit == 0)
        return FIT_PAST_LIMIT;
    if (isnan(position) || isnan(limit))
        return FIT_NO_RATE;
    return position <= limit * slack ? FIT_RESUME : FIT_PAST_LIMIT;
}

/* Whether it comes of a resume that the rule, as it now stands, would not allow. */
static bool is_spliced(const struct schedule schedules[UNIT_NONE],
                       const struct checkpoint *checkpoint)
{
    for (; checkpoint->from; checkpoint = checkpoint->from)
        if (serves(schedules, checkpoint->from, checkpoint->budget) != FIT_RESUME)
            return true;
    return false;
}

static bool is_early_stop(const struct checkpoint *checkpoint)
{
    return checkpoint->final &&
           position_in(checkpoint, checkpoint->budget.unit) <= checkpoint->budget.amount - 1;
}

enum fit verdict_fit(const struct schedule schedules[UNIT_NONE],
                     const struct checkpoint *checkpoint, const struct question *question)
{
    const struct budget wanted = question->budget;
    if (checkpoint->invalid)
        return FIT_INVALID;
    if (checkpoint->missing)
        return FIT_MISSING;
    if (is_spliced(schedules, checkpoint))
        return FIT_SPLICED;
    const enum fit fit = serves(schedules, checkpoint, wanted);
    if (fit != FIT_RESUME)
        return fit;

    if (position_in(checkpoint, wanted.unit) >= wanted.amount || is_early_stop(checkpoint) ||
        (checkpoint->final && budget_equal(checkpoint->budget, wanted)))
        return FIT_DONE;
    if (!checkpoint->resumable)
        return FIT_WEIGHTS_ONLY;
    if (question->layout && checkpoint->layout && strcmp(question->layout, checkpoint->layout) != 0)
        return FIT_OTHER_LAYOUT;
    return FIT_RESUME;
}

/* Above zero if `a` is further than `b`, by the budget's unit or else by the other. */
static int compare_positions(const struct checkpoint *a, const struct checkpoint *b, enum unit unit)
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

/* Whether `a`, which is the newer, should be offered rather than `b`, which fits equally. */
static bool is_better(const struct checkpoint *a, const struct checkpoint *b, struct budget wanted)
{
    if (!b)
        return true;
    const bool a_is_own = budget_equal(a->budget, wanted);
    const bool b_is_own = budget_equal(b->budget, wanted);
    /* What the run itself delivered is its result, wherever that lies. */
    if ((a_is_own && a->final) != (b_is_own && b->final))
        return a_is_own && a->final;
    const int order = compare_positions(a, b, wanted.unit);
    return order ? order > 0 : a_is_own >= b_is_own;
}

/* The one that was the nearer miss: within the budget the furthest, and past it the closest. */
static bool is_nearer(const struct checkpoint *a, const struct checkpoint *b, struct budget wanted)
{
    const bool is_past =
        position_in(a, wanted.unit) > wanted.amount || position_in(b, wanted.unit) > wanted.amount;
    const int order = compare_positions(a, b, wanted.unit);
    return is_past ? order <= 0 : order >= 0;
}

static void list_skipped(const struct progress *progress, const struct question *question,
                         struct verdict *verdict)
{
    for (size_t i = 0; i < progress->checkpoint_count; i++) {
        const struct checkpoint *entry = &progress->checkpoints[i];
        if (verdict_fit(progress->schedules, entry, question) == FIT_RESUME ||
            (verdict->checkpoint && !entry->final &&
             compare_positions(entry, verdict->checkpoint, question->budget.unit) <= 0))
            continue;
        for (size_t rank = 0; entry && rank < VERDICT_MAX_SKIPPED; rank++) {
            const struct checkpoint *holder = verdict->skipped[rank];
            if (!holder || is_nearer(entry, holder, question->budget)) {
                verdict->skipped[rank] = entry;
                entry = holder;
            }
        }
    }
}

/* How far the held run has come, in `unit`. A run that has ended will come no further. */
static double position_of(const struct progress *progress, const struct hold *hold, enum unit unit)
{
    double position = hold->from ? fmax(0, hold->from->position[unit]) : 0;
    for (size_t i = 0; i < progress->checkpoint_count; i++) {
        const struct checkpoint *checkpoint = &progress->checkpoints[i];
        if (budget_equal(checkpoint->budget, hold->budget) && !checkpoint->invalid &&
            !checkpoint->missing)
            position = fmax(position, checkpoint->final ? INFINITY : checkpoint->position[unit]);
    }
    return position;
}

/* Whether another run may yet save a checkpoint that serves this one and is past `have`. */
static bool is_worth_waiting(const struct progress *progress, const struct hold *hold,
                             struct budget wanted, double have)
{
    const double limit = verdict_reach(progress, hold->budget, wanted);
    return limit > have && limit > position_of(progress, hold, wanted.unit);
}

static const struct hold *find_hold(const struct progress *progress,
                                    const struct question *question, double have)
{
    const struct hold *found = NULL;
    for (size_t i = 0; i < progress->hold_count; i++) {
        const struct hold *hold = &progress->holds[i];
        const bool is_mine = question->holder && strcmp(question->holder, hold->holder) == 0;
        if (budget_equal(hold->budget, question->budget))
            return is_mine ? NULL : hold;
        if (!found && !is_mine && is_worth_waiting(progress, hold, question->budget, have))
            found = hold;
    }
    return found;
}

struct verdict verdict_decide(const struct progress *progress, const struct question *question)
{
    const struct budget wanted = question->budget;
    const struct checkpoint *best[] = {[FIT_DONE] = NULL, [FIT_RESUME] = NULL};
    for (size_t i = 0; i < progress->checkpoint_count; i++) {
        const struct checkpoint *checkpoint = &progress->checkpoints[i];
        const enum fit fit = verdict_fit(progress->schedules, checkpoint, question);
        if (fit <= FIT_RESUME && is_better(checkpoint, best[fit], wanted))
            best[fit] = checkpoint;
    }
    if (best[FIT_DONE])
        return (struct verdict){ACTION_DONE, .checkpoint = best[FIT_DONE]};

    struct verdict verdict = {.checkpoint = best[FIT_RESUME]};
    const double have = verdict.checkpoint ? position_in(verdict.checkpoint, wanted.unit) : 0;
    verdict.remaining = wanted.amount - have;
    verdict.hold = find_hold(progress, question, have);
    verdict.action = verdict.hold ? ACTION_WAIT : verdict.checkpoint ? ACTION_RESUME : ACTION_START;
    list_skipped(progress, question, &verdict);
    return verdict;
}
