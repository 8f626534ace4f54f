#include "reuse/reason.h"

#include "base/number.h"
#include "config/tree.h"

#include <limits.h>
#include <math.h>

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

/* "checkpoint 77e0a1b2". */
static const char *result_text(struct scope *scope, const char *kind,
                               const struct checkpoint *result)
{
    return scope_format(scope, "%s %.*s", kind, REASON_ID_DIGITS, id_hex(&result->id).text);
}

/* Of the rules for the two runs, the one that shares less. */
static struct limit stricter_rule(const struct schedule schedules[UNIT_NONE],
                                  const struct checkpoint *checkpoint, struct budget wanted)
{
    const struct declaration *declaration = sharing_declaration(checkpoint);
    schedules = sharing_schedules(schedules, checkpoint);
    const struct limit theirs = sharing_rule(schedules, declaration, checkpoint->budget.unit);
    const struct limit ours = sharing_rule(schedules, declaration, wanted.unit);
    return theirs.keep < ours.keep ? theirs : ours;
}

static const char *reason_for_sharing(const struct schedule schedules[UNIT_NONE],
                                      const struct checkpoint *checkpoint, struct budget wanted)
{
    const struct declaration *declaration = &checkpoint->declaration;
    if (declaration->budget_free != BUDGET_FREE_YES)
        return stricter_rule(schedules, checkpoint, wanted).reason;
    return strcmp(declaration->basis, "code") == 0 ? "the program does not use the budget"
                                                   : "it was declared free of the budget";
}

static const char *reason_for_use(struct scope *scope, const struct schedule schedules[UNIT_NONE],
                                  const struct checkpoint *checkpoint, struct budget wanted)
{
    const char *position = position_text(scope, checkpoint);
    if (budget_equal(checkpoint->budget, wanted) && isnan(checkpoint->position[UNIT_EPOCHS]) &&
        isnan(checkpoint->position[UNIT_STEPS]) && !checkpoint->intermediate)
        return "this run has finished";
    if (budget_equal(checkpoint->budget, wanted))
        return scope_format(
            scope, "this run has %s %s",
            checkpoint->final && !checkpoint->intermediate ? "ended, at" : "reached", position);

    const bool is_early_stop = checkpoint_is_early_stop(checkpoint) &&
                               !(checkpoint->position[wanted.unit] >= wanted.amount);
    return scope_format(scope, "the run of %s is the same as this one up to %s%s: %s",
                        budget_text(scope, checkpoint->budget), position,
                        is_early_stop ? ", where it stopped early" : "",
                        reason_for_sharing(schedules, checkpoint, wanted));
}

/* A place, such as train.py:31, ends in a line number. Anything else is a clause already. */
static const char *reason_for_budget_use(struct scope *scope, const char *use)
{
    if (!use)
        return "the program uses the budget";
    const char *colon = strrchr(use, ':');
    const bool is_place =
        !strchr(use, ' ') || (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]);
    return is_place ? scope_format(scope, "%s uses the budget", use) : use;
}

static const char *reason_for_splice(struct scope *scope,
                                     const struct schedule schedules[UNIT_NONE],
                                     const struct checkpoint *checkpoint)
{
    const struct declaration declared = {.budget_free = BUDGET_FREE_YES};
    const bool may_declare = checkpoint->declaration.budget_free == BUDGET_FREE_UNSTATED &&
                             sharing_rule(schedules, &declared, checkpoint->budget.unit).keep > 0 &&
                             fidelity_after(schedules, checkpoint->from) != FIDELITY_LOSSY;
    return scope_format(
        scope, "it was resumed from another budget's checkpoint, which the rules no longer allow%s",
        may_declare ? "; if the budget made no difference, say so with 'expid declare'" : "");
}

static const char *reason_for_inexact_resume(struct scope *scope,
                                             const struct schedule schedules[UNIT_NONE],
                                             const struct checkpoint *checkpoint,
                                             const struct question *question)
{
    const enum fidelity fidelity = fidelity_of_resume(schedules, checkpoint);
    if (fidelity != FIDELITY_LOSSY)
        return fidelity == FIDELITY_RANDOM
                   ? "resuming from it would change the random draws, and `exact` was asked for"
                   : "resuming from it is not known to be exact, and `exact` was asked for";

    const enum unit unit = checkpoint->budget.unit == UNIT_STEPS ? UNIT_STEPS : UNIT_EPOCHS;
    const char *detail = checkpoint->resume ? "" : schedules[unit].resume_reason;
    const bool may_accept = budget_equal(checkpoint->budget, question->budget) && !question->exact;
    return scope_format(scope, "resuming from it would change the training%s%s%s",
                        *detail ? ": " : "", detail, may_accept ? "; `lossy` accepts that" : "");
}

/* An input's name is a path, unless it has one of the prefixes that expid's launchers use. */
static const char *input_text(struct scope *scope, const char *name)
{
    static const struct {
        const char *prefix;
        const char *words;
        int length; /* how much of the rest to show */
    } kinds[] = {
        {"budget:", "the budget in ", INT_MAX},
        {"code:", "", INT_MAX},
        {"config:[", "the choice of fields in a file that made the config", 0},
        {"config:", "", INT_MAX},
        {"data:", "the data's path ", INT_MAX},
        {"descriptor:", "the inherited descriptor ", INT_MAX},
        {"draws:", "the random generator, which a launch in another thread shared,", 0},
        {"dotenv:", "a setting in ", INT_MAX},
        {"editable:", "the checkout from which a package is installed, in ", INT_MAX},
        {"links:", "the target of a link in the data", 0},
        {"empty:", "the set of empty directories in the data", 0},
        {"gaps:", "the set of empty directories in the output of stage ", REASON_ID_DIGITS},
        {"field:", "the field ", INT_MAX},
        {"float:", "the type of the number in ", INT_MAX},
        {"given:", "the field ", INT_MAX},
        {"int:", "the type of the number in ", INT_MAX},
        {"env:*", "the environment", 0},
        {"env:", "the environment variable ", INT_MAX},
        {"variables:", "an environment variable that is mentioned in ", INT_MAX},
        {"machine:libraries",
         "a search path such as PYTHONPATH, or a setting such as PYTHONHASHSEED or the locale's "
         "encoding,",
         0},
        {"machine:settings", "a setting of the libraries, such as PYTHONHASHSEED,", 0},
        {"machine:directory", "the name of the program's directory", 0},
        {"machine:branch", "the name of the git branch", 0},
        {"machine:changes", "what is not committed to git", 0},
        {"machine:commit", "the git commit or its tag", 0},
        {"machine:refs", "a branch, a tag or a setting of git", 0},
        {"machine:status", "the list of files that are not committed to git", 0},
        {"machine:debugger", "the presence of a debugger", 0},
        {"machine:environment", "the environment, which a subprocess may read,", 0},
        {"machine:terminal", "the use of a terminal", 0},
        {"machine:cpus", "the number of processors", 0},
        {"machine:gpus", "the number of GPUs", 0},
        {"machine:tree", "what git says of the work tree", 0},
        {"machine:cards", "the model of the GPUs", 0},
        {"machine:memory", "the machine's memory", 0},
        {"machine:threads", "a number of threads, such as OMP_NUM_THREADS,", 0},
        {"machine:variables", "the set of environment variables, which an unseen program may read,",
         0},
        {"machine:locale", "the locale", 0},
        {"machine:path", "the path of the program's directory", 0},
        {"machine:output", "the name of the output directory", 0},
        {"machine:zone", "the time zone", 0},
        {"machine:user", "the user's name", 0},
        {"machine:host", "the host's name", 0},
        {"set:", "the presence of the environment variable ", INT_MAX},
        {"package:", "the presence of the package ", INT_MAX},
        {"aliases:", "the use of aliases in the config", 0},
        {"comments:", "a comment in the config, which the job reads as text,", 0},
        {"types:",
         "the spelling of a number, a date or a key in the config, as 1e3 is text to PyYAML,", 0},
        {"backups:", "a back-up file in ", INT_MAX},
        {"logs:", "a job's log in ", INT_MAX},
        {"argv:", "the command line, which a package or a plug-in may read,", 0},
        {"docstrings:", "a docstring in ", INT_MAX},
        {"module:", "the presence of the module ", INT_MAX},
        {"program:", "the presence of the program ", INT_MAX},
        {"settings:", "a setting in ", INT_MAX},
        {"spelt:", "the spelling of the value of ", INT_MAX},
        {"startup:", "what a shell's start-up file gives to ", INT_MAX},
        {"target:", "the target of the link ", INT_MAX},
        {"stdin:", "standard input", 0},
        {"cwd:", "the working directory", 0},
        {"import:", "the place of the module ", INT_MAX},
        {"key:", "the place of the field ", INT_MAX},
        {"keys:", "the order of the keys in ", INT_MAX},
        {"link:", "the link ", INT_MAX},
        {"machine:", "the machine's setting of ", INT_MAX},
        {"made:", "the code that made ", INT_MAX},
        {"mode:", "the mode of ", INT_MAX},
        {"named:", "the config's path ", INT_MAX},
        {"network:hub",
         "the latest revision on a hub (to pin it, give a commit as the revision, or set "
         "HF_HUB_OFFLINE=1)",
         0},
        {"network:unseen", "what an unseen program may have fetched (network:unseen)", 0},
        {"network:", "what came over the network from ", INT_MAX},
        {"order:", "the order by time of the files in ", INT_MAX},
        {"outputs:", "the output directory, from which a file was read,", 0},
        {"output:", "the output of stage ", REASON_ID_DIGITS},
        {"parent:", "a file of the parent ", REASON_ID_DIGITS},
        {"pipe:", "the pipe ", INT_MAX},
        {"size:", "the size of ", INT_MAX},
        {"date:", "the date", 0},
        {"given:", "the program's choice of the result in ", INT_MAX},
        {"sought:", "", INT_MAX},
        {"time:", "the modification time of ", INT_MAX},
        {"present:", "", INT_MAX},
        {"unfinished:", "an unfinished run of ", INT_MAX},
        {"unmade:", "", INT_MAX},
        {"recipe:", "the code or command of stage ", REASON_ID_DIGITS},
    };
    struct bytes rest = bytes_of(name);
    if (bytes_are(rest, "config:"))
        return "a file that made the config";
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (bytes_skip(&rest, kinds[i].prefix))
            return scope_format(scope, "%s%.*s", kinds[i].words, kinds[i].length, rest.data);
    return name;
}

/* `kind` is "checkpoint" or "output". */
static const char *reason_for_inputs(struct scope *scope, const char *kind,
                                     const struct checkpoint *checkpoint,
                                     const struct question *question, enum fit fit)
{
    const struct input_set *set = checkpoint->inputs;
    const char *result = result_text(scope, kind, checkpoint);
    if (fit == FIT_PENDING)
        return scope_format(scope, "the launcher that made %s has not reported its inputs", result);
    const char *failing = fit == FIT_INPUT_UNTOLD    ? set->untold
                          : fit == FIT_INPUT_UNASKED ? set->unasked
                                                     : set->differing;
    if (json_object_get(set->declared, failing))
        return scope_format(scope,
                            "%s is of an equivalent model, but this one may read %s, which %s",
                            result, input_text(scope, failing),
                            fit == FIT_INPUT_DIFFERS ? "has changed since that was declared"
                                                     : "was not given in `inputs`");
    if (fit == FIT_INPUT_UNTOLD)
        return scope_format(scope, "%s was made from %s, which cannot be checked here", result,
                            input_text(scope, set->untold));
    if (fit == FIT_INPUT_UNASKED)
        return scope_format(scope, "%s was made from %s, whose digest was not given in `inputs`",
                            result, set->unasked);

    const char *name = input_text(scope, set->differing);
    const struct bytes was = tree_bytes(json_object_get(set->digests, set->differing));
    const struct bytes is = tree_bytes(json_object_get(question->inputs, set->differing));
    if (bytes_are(was, INPUT_CHANGED) && bytes_are(bytes_of(set->differing), "network:hub"))
        return scope_format(scope,
                            "%s was made from %s; loading it before the launch keeps the reuse too",
                            result, name);
    if (bytes_are(was, INPUT_CHANGED))
        return scope_format(scope, "%s changed while %s was being made", name, result);
    const char *verb = bytes_are(was, INPUT_ABSENT)  ? "been added"
                       : bytes_are(is, INPUT_ABSENT) ? "been removed"
                                                     : "changed";
    return scope_format(scope, "%s has %s since %s", name, verb, result);
}

static const char *reason_for_not_borrowing(struct scope *scope,
                                            const struct schedule schedules[UNIT_NONE],
                                            const struct checkpoint *checkpoint,
                                            struct budget wanted)
{
    return scope_format(
        scope, "it is from an equivalent model's run of %s, and for this model %s",
        budget_text(scope, checkpoint->budget),
        sharing_rule(schedules, fit_asker_declaration(checkpoint), wanted.unit).reason);
}

const char *reason_for_fit(struct scope *scope, const struct schedule schedules[UNIT_NONE],
                           const struct checkpoint *checkpoint, const struct question *question)
{
    const struct budget wanted = question->budget;
    const enum fit fit = fit_of(schedules, checkpoint, question);
    switch (fit) {
    case FIT_DONE:
    case FIT_RESUME:
        return reason_for_use(scope, schedules, checkpoint, wanted);
    case FIT_INVALID:
        return "it has been invalidated, so a new result here may need a claim";
    case FIT_MISSING:
        return "it has been deleted, as by a clean-up, or overwritten";
    case FIT_UNSEEN:
        return scope_format(
            scope, "this launcher cannot see %s; if it has moved, say so with 'expid move'",
            checkpoint->uri);
    case FIT_WITHHELD:
        return "an earlier release may have stored it for a warm start, or for another choice of "
               "the result; if it is this model's, say so with 'expid correct MODEL --confirm', "
               "and otherwise give it to its own with 'expid equate'";
    case FIT_STRANDED:
        return "it was resumed from the checkpoint of a model that is no longer equivalent";
    case FIT_NOT_BORROWED:
        return reason_for_not_borrowing(scope, schedules, checkpoint, wanted);
    case FIT_SPLICED:
        return reason_for_splice(scope, schedules, checkpoint);
    case FIT_PAST_BUDGET:
        return scope_format(scope, "it is past the budget of %s", budget_text(scope, wanted));
    case FIT_NO_BUDGET:
        return sharing_rule(schedules, &checkpoint->declaration, UNIT_NONE).reason;
    case FIT_USES_BUDGET:
        return reason_for_budget_use(scope, sharing_declaration(checkpoint)->budget_use);
    case FIT_NO_RATE:
        return "it does not record both its epoch and its step, so the units cannot be compared";
    case FIT_PAST_LIMIT:
        return scope_format(scope, "by %s, a run of %s differs from one of %s: %s",
                            position_text(scope, checkpoint),
                            budget_text(scope, checkpoint->budget), budget_text(scope, wanted),
                            stricter_rule(schedules, checkpoint, wanted).reason);
    case FIT_WEIGHTS_ONLY:
        return "it holds only the weights, so it cannot be resumed";
    case FIT_OTHER_LAYOUT:
        return scope_format(scope, "its layout is %s", checkpoint->layout);
    case FIT_PAST_STOP:
        return "its run stopped early there, but it is intermediate and so not the result";
    case FIT_MADE_INEXACTLY:
        return question->exact ? "it comes of a resume that is not known to be exact, and `exact` "
                                 "was asked for"
                               : "it comes of a resume that changed the training; `lossy` accepts "
                                 "that";
    case FIT_RESUMES_INEXACTLY:
        return reason_for_inexact_resume(scope, schedules, checkpoint, question);
    case FIT_NO_INPUTS:
        return "it does not record what it was made from";
    default:
        return reason_for_inputs(scope, "checkpoint", checkpoint, question, fit);
    }
}

/* Why the nearest checkpoint is not offered, as a sentence that stands by itself. */
static const char *reason_for_start(struct scope *scope, const struct schedule schedules[UNIT_NONE],
                                    const struct checkpoint *nearest,
                                    const struct question *question)
{
    const enum fit fit = fit_of(schedules, nearest, question);
    const char *cause = reason_for_fit(scope, schedules, nearest, question);
    if (fit >= FIT_PENDING)
        return cause;

    const struct limit rule = stricter_rule(schedules, nearest, question->budget);
    const bool shares_nothing = (fit == FIT_PAST_LIMIT || fit == FIT_PAST_BUDGET) && rule.keep == 0;
    if (shares_nothing || fit == FIT_USES_BUDGET)
        return scope_format(scope, "the run of %s is not reused, because %s",
                            budget_text(scope, nearest->budget),
                            shares_nothing ? rule.reason : cause);
    return scope_format(scope, "%s is not reused, because %s",
                        result_text(scope, "checkpoint", nearest), cause);
}

static const char fresh_start[] = "a fresh start was asked for";

const char *reason_for_run(struct scope *scope, const struct progress *progress,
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
    if (verdict->skipped[0])
        return reason_for_start(scope, progress->schedules, verdict->skipped[0], question);
    return question->fresh ? fresh_start : "this model has no checkpoint yet";
}

const char *reason_for_stage(struct scope *scope, const struct progress *progress,
                             const struct question *question, const struct verdict *verdict)
{
    if (verdict->action != ACTION_START)
        return verdict->hold ? "another launcher holds this stage" : "this stage has an output";
    if (verdict->in_doubt)
        return scope_format(scope,
                            "this stage has outputs that differ, and the choice depends on %s, "
                            "which cannot be checked here; launch the stage here first",
                            input_text(scope, verdict->in_doubt));

    const struct checkpoint *nearest = verdict->skipped[0];
    const enum fit fit = nearest ? fit_of(progress->schedules, nearest, question) : FIT_MISSING;
    if (fit >= FIT_PENDING)
        return reason_for_inputs(scope, "output", nearest, question, fit);
    return question->fresh ? fresh_start : "this stage has no valid output";
}
