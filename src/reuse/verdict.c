#include "reuse/verdict.h"

#include <math.h>

/* A result that was synced without the claim does not replace one that may already be in use. */
static bool yields_to(const struct checkpoint *a, const struct checkpoint *b, struct budget wanted)
{
    return a->separate && a > b && !id_equal(&a->claim, &b->claim) &&
           checkpoint_completes(b, wanted);
}

/* Whether `a` should be offered rather than `b`, which fits equally. In a tie the asker's own
 * wins, and then the newer. */
static bool is_better(const struct progress *progress, const struct checkpoint *a,
                      const struct checkpoint *b, struct budget wanted)
{
    if (!b)
        return true;
    if (yields_to(a, b, wanted))
        return false;
    const bool a_is_own = budget_equal(a->budget, wanted);
    const bool b_is_own = budget_equal(b->budget, wanted);
    /* What the run itself delivered is its result, wherever that lies. */
    if ((a_is_own && a->final) != (b_is_own && b->final))
        return a_is_own && a->final;
    const int order = checkpoint_compare(a, b, wanted.unit);
    if (order || a_is_own != b_is_own)
        return order ? order > 0 : a_is_own;

    const bool a_is_lossy = fidelity_after(progress->schedules, a->from) == FIDELITY_LOSSY;
    const bool b_is_lossy = fidelity_after(progress->schedules, b->from) == FIDELITY_LOSSY;
    if (a_is_lossy != b_is_lossy)
        return b_is_lossy;
    return peer_is_other(a->peer) != peer_is_other(b->peer) ? peer_is_other(b->peer) : a > b;
}

/* A checkpoint that was passed over, and why. */
struct miss {
    const struct checkpoint *checkpoint;
    enum fit fit;
};

/*
 * Whether `a` came closer to being offered. One that lacks only the right inputs did. Then within
 * the budget the furthest did, and past it the closest. In a tie the newer did.
 */
static bool is_nearer(struct miss a, struct miss b, struct budget wanted)
{
    if ((a.fit >= FIT_PENDING) != (b.fit >= FIT_PENDING))
        return a.fit >= FIT_PENDING;
    const bool is_past = checkpoint_position(a.checkpoint, wanted.unit) > wanted.amount ||
                         checkpoint_position(b.checkpoint, wanted.unit) > wanted.amount;
    const int order = checkpoint_compare(a.checkpoint, b.checkpoint, wanted.unit);
    if (order == 0)
        return a.checkpoint > b.checkpoint;
    return is_past ? order < 0 : order > 0;
}

static void list_skipped(const struct progress *progress, const struct question *question,
                         struct verdict *verdict)
{
    struct miss nearest[VERDICT_MAX_SKIPPED] = {0};
    for (size_t i = 0; i < progress->checkpoint_count; i++) {
        const struct checkpoint *checkpoint = &progress->checkpoints[i];
        if (verdict->checkpoint && !checkpoint->final &&
            checkpoint_compare(checkpoint, verdict->checkpoint, question->budget.unit) <= 0)
            continue;
        struct miss entry = {checkpoint, fit_of(progress->schedules, checkpoint, question)};
        for (size_t rank = 0; entry.fit > FIT_RESUME && rank < VERDICT_MAX_SKIPPED; rank++) {
            const struct miss other = nearest[rank];
            if (!other.checkpoint || is_nearer(entry, other, question->budget)) {
                nearest[rank] = entry;
                entry = other;
            }
        }
    }
    for (size_t rank = 0; rank < VERDICT_MAX_SKIPPED; rank++)
        verdict->skipped[rank] = nearest[rank].checkpoint;
}

/*
 * How far the held run has come, in the unit of the question. It is infinite if the run will save
 * nothing more for this launcher, because it has ended or is seen to have other inputs.
 */
static double position_of(const struct progress *progress, const struct hold *hold,
                          const struct question *question)
{
    const enum unit unit = question->budget.unit;
    if (hold->from && fit_has_other_inputs(hold->from, question))
        return INFINITY;

    double position = hold->from ? fmax(0, hold->from->position[unit]) : 0;
    for (size_t i = 0; i < progress->checkpoint_count; i++) {
        const struct checkpoint *checkpoint = &progress->checkpoints[i];
        if (!budget_equal(checkpoint->budget, hold->budget) || checkpoint->invalid ||
            checkpoint->missing || checkpoint->pending)
            continue;
        if (!fit_has_other_inputs(checkpoint, question))
            position = fmax(position, checkpoint->final ? INFINITY : checkpoint->position[unit]);
        else if (id_equal(&checkpoint->claim, &hold->claim))
            return INFINITY;
    }
    return position;
}

double verdict_gain(const struct progress *progress, const struct declaration *declaration,
                    struct budget other, const struct question *question)
{
    const struct budget wanted = question->budget;
    const double reach = question->fresh ? 0 : sharing_reach(progress, declaration, other, wanted);
    /* Short of the budget it would have to resume, and no lossy resume crosses budgets. */
    if (reach > 0 && reach < wanted.amount &&
        progress->schedules[other.unit].resume == RESUME_LOSSY)
        return 0;
    return reach;
}

/* Whether another run may yet save a checkpoint that serves this one and is past `have`. */
static bool is_worth_waiting(const struct progress *progress, const struct hold *hold,
                             const struct question *question, double have)
{
    double gain = verdict_gain(progress, &hold->declaration, hold->budget, question);
    if (peer_is_other(hold->peer)) {
        const struct checkpoint expected = {.peer = hold->peer, .declaration = hold->declaration};
        gain = fmin(
            gain, verdict_gain(progress, fit_asker_declaration(&expected), hold->budget, question));
    }
    return gain > have && gain > position_of(progress, hold, question);
}

/* A run has one claim at a time, so a launcher waits for its own run whatever the inputs are. */
static const struct hold *find_hold(const struct progress *progress,
                                    const struct question *question, double have)
{
    const struct hold *found = NULL;
    for (size_t i = 0; i < progress->hold_count; i++) {
        const struct hold *hold = &progress->holds[i];
        const bool is_mine = question->holder && strcmp(question->holder, hold->holder) == 0 &&
                             strcmp(question->author, hold->author) == 0;
        if (budget_equal(hold->budget, question->budget))
            return is_mine ? NULL : hold;
        if (!found && !is_mine && is_worth_waiting(progress, hold, question, have))
            found = hold;
    }
    return found;
}

static const char *untold_input(const struct checkpoint *output, const struct question *question)
{
    return output->inputs && !question->any_inputs ? output->inputs->untold : NULL;
}

/* A consumer's null matches anything, which is safe only while every match has the same content. */
static const char *find_doubt(const struct progress *progress, const struct question *question,
                              const struct checkpoint *chosen)
{
    for (size_t i = 0; i < progress->checkpoint_count; i++) {
        const struct checkpoint *other = &progress->checkpoints[i];
        const char *untold =
            untold_input(untold_input(chosen, question) ? chosen : other, question);
        if (other != chosen && untold && fit_of(progress->schedules, other, question) == FIT_DONE &&
            !(chosen->digest && other->digest && strcmp(chosen->digest, other->digest) == 0))
            return untold;
    }
    return NULL;
}

/*
 * A stage's code is in no ID, only in the inputs of its outputs. So once an output has inputs, one
 * without any must not stand in for it, or an edit to the code would bring back that older output.
 */
void verdict_ask_of_stage(const struct progress *progress, struct question *question)
{
    question->is_consumer = !question->holder;
    for (size_t i = 0; question->inputs && i < progress->checkpoint_count; i++) {
        const struct checkpoint *output = &progress->checkpoints[i];
        question->needs_inputs |= output->inputs && !output->missing && !output->invalid;
    }
}

/* `best` has the best so far of FIT_DONE and of FIT_RESUME. */
static void consider(const struct progress *progress, const struct question *question,
                     const struct checkpoint *checkpoint, const struct checkpoint **best)
{
    const enum fit fit = fit_of(progress->schedules, checkpoint, question);
    if (fit <= FIT_RESUME && is_better(progress, checkpoint, best[fit], question->budget))
        best[fit] = checkpoint;
}

static struct verdict conclude(const struct progress *progress, const struct question *question,
                               const struct checkpoint *const *best)
{
    const struct budget wanted = question->budget;
    const struct checkpoint *result = best[FIT_DONE];
    const char *in_doubt =
        result && question->is_consumer ? find_doubt(progress, question, result) : NULL;
    if (result && !in_doubt)
        return (struct verdict){ACTION_DONE, .checkpoint = result,
                                .fidelity = fidelity_after(progress->schedules, result->from)};

    const struct checkpoint *from = best[FIT_RESUME];
    const double have = from ? checkpoint_position(from, wanted.unit) : 0;
    struct verdict verdict = {
        .checkpoint = from,
        .hold = find_hold(progress, question, have),
        .remaining = have > wanted.amount ? 0 : wanted.amount - have,
        .fidelity = fidelity_after(progress->schedules, from),
        .in_doubt = in_doubt,
    };
    verdict.action = verdict.hold ? ACTION_WAIT : from ? ACTION_RESUME : ACTION_START;
    return verdict;
}

struct verdict verdict_decide(const struct progress *progress, const struct question *question)
{
    const struct checkpoint *best[] = {[FIT_DONE] = NULL, [FIT_RESUME] = NULL};
    for (size_t i = 0; !question->fresh && i < progress->checkpoint_count; i++)
        consider(progress, question, &progress->checkpoints[i], best);
    struct verdict verdict = conclude(progress, question, best);
    if (!question->fresh && verdict.action != ACTION_DONE)
        list_skipped(progress, question, &verdict);
    return verdict;
}

struct verdict verdict_decide_among(const struct progress *progress,
                                    const struct question *question, struct candidates candidates)
{
    const struct checkpoint *best[] = {[FIT_DONE] = NULL, [FIT_RESUME] = NULL};
    for (size_t i = 0; !question->fresh && i < candidates.count; i++)
        consider(progress, question, candidates.items[i], best);
    return conclude(progress, question, best);
}

/* is_better prefers such a one to all others, unless it is `separate`. */
bool verdict_is_delivered(const struct progress *progress, const struct question *question,
                          const struct verdict *verdict)
{
    for (size_t i = 0; i < progress->checkpoint_count; i++)
        if (progress->checkpoints[i].separate)
            return false;
    return verdict->action == ACTION_DONE && verdict->checkpoint->final &&
           budget_equal(verdict->checkpoint->budget, question->budget);
}

double verdict_look_back(const struct progress *progress, const struct question *question,
                         const struct verdict *verdict, const struct checkpoint *checkpoint)
{
    if (question->fresh || checkpoint->final)
        return 0;
    const double last = fit_last_position(progress->schedules, checkpoint, question);
    const double needed = verdict->action == ACTION_DONE ? question->budget.amount
                          : verdict->checkpoint
                              ? checkpoint_position(verdict->checkpoint, question->budget.unit)
                              : 0;
    return last < needed ? 0 : last;
}

/* Whether the verdict would change if the checkpoint's inputs turned out to match. */
static bool could_change(const struct progress *progress, const struct question *question,
                         const struct verdict *verdict, const struct checkpoint *checkpoint)
{
    const bool is_result = checkpoint_completes(checkpoint, question->budget);
    if (question->is_consumer) /* Any further output may cast doubt on the chosen one. */
        return true;
    if (is_result != (verdict->action == ACTION_DONE))
        return is_result;
    return is_better(progress, checkpoint, verdict->checkpoint, question->budget);
}

void verdict_add_checks(const struct progress *progress, const struct question *question,
                        const struct verdict *verdict, json_t *names)
{
    for (size_t i = progress->checkpoint_count; !question->fresh && i--;) {
        const struct checkpoint *checkpoint = &progress->checkpoints[i];
        const struct input_set *set = checkpoint->inputs;
        if (set && set->unasked && set->added_to != names &&
            could_change(progress, question, verdict, checkpoint) &&
            fit_of(progress->schedules, checkpoint, question) == FIT_INPUT_UNASKED)
            inputs_add_unasked(checkpoint->inputs, question->inputs, names);
    }
}
