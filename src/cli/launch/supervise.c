/*
 * Seeing the job through. The claim must be kept alive until the result is recorded, which includes
 * the time that it takes to digest large inputs and outputs after the job has ended.
 */
#include "cli/launch/launch.h"
#include "cli/launch/links.h"
#include "cli/launch/location.h"
#include "cli/launch/seal.h"
#include "cli/launch/trainer_dir.h"
#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "config/members.h"
#include "content/content.h"
#include "identity/budget.h"
#include "identity/secrets/output.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

enum {
    RETRY_INTERVAL = 2,   /* seconds after a heartbeat that failed */
    HELPERS_PATIENCE = 10 /* seconds */
};

/* The watcher's report on the job so far, or NULL if the watcher is still digesting after
 * `seconds`. */
static const json_t *gather_report(struct scope *scope, struct launch *launch, double seconds,
                                   bool is_final)
{
    const json_t *report = watcher_ask(scope, launch->attempt.claim, seconds);
    /* Until the job ends, it may yet open its code. */
    if (is_final && member_text(report, "unseen"))
        print_note("%s", member_text(report, "unseen"));
    return report;
}

static bool scan(struct launch *launch, struct error *err)
{
    return launch->stage || !profile_extends(launch->profile, "transformers") ||
           attempt_scan(&launch->attempt, &launch->project, launch->directory, err);
}

/* False if the claim is lost. Otherwise training goes on, since a late heartbeat revives a claim.
 */
static bool keep_claim(struct launch *launch, bool *is_failing, struct error *err)
{
    SCOPE(scope);
    struct attempt *attempt = &launch->attempt;
    const double interval = attempt_interval(attempt);
    /* The first heartbeat marks the moment up to which the second one's inputs are complete. */
    bool ok = scan(launch, err) && attempt_heartbeat(attempt, NULL, err);
    if (ok && !client_is_offline(attempt->client)) {
        const json_t *report = gather_report(&scope, launch, interval / 2, false);
        ok = attempt_heartbeat(attempt, member_get(report, "inputs"), err);
        launch_link_trackers(launch, ok ? report : NULL);
    }
    if (!ok && err->code == ERROR_CONFLICT)
        return false;
    if (!ok && !*is_failing)
        print_note("a heartbeat failed, and will be tried again: %s", err->message);
    *is_failing = !ok;
    return true;
}

/* Gives the job's processes time to end, and then kills them. */
static void let_job_end(struct launch *launch, bool holds_claim)
{
    struct error err;
    bool is_failing = false;
    double beat = clock_now();
    const double deadline = clock_now() + launch->grace;
    while (job_lingers(&launch->job) && clock_now() < deadline) {
        clock_sleep(0.05);
        if (holds_claim && clock_now() > beat + attempt_interval(&launch->attempt)) {
            holds_claim = keep_claim(launch, &is_failing, &err);
            beat = clock_now();
        }
    }
    if (job_lingers(&launch->job))
        job_signal(&launch->job, SIGKILL);
}

bool launch_supervise(struct launch *launch, struct error *err)
{
    struct job *job = &launch->job;
    bool holds_claim = true, is_failing = false;
    const double interval = attempt_interval(&launch->attempt);
    while (holds_claim && !job_wait(job, is_failing ? fmin(interval, RETRY_INTERVAL) : interval))
        holds_claim = keep_claim(launch, &is_failing, err);

    /* A shell dies of a signal at once, while the trainer that it started is still saving. */
    const bool was_signalled = holds_claim && job_interruption();
    if (was_signalled || !holds_claim || job->status != 0) {
        if (!was_signalled)
            job_signal(job, SIGTERM);
        let_job_end(launch, holds_claim);
    }
    job_release(job);
    while (!relay_flush(&job->relay, interval) && holds_claim)
        holds_claim = keep_claim(launch, &is_failing, err);
    if (!holds_claim && journal_exists(&launch->attempt.journal))
        attempt_fail(&launch->attempt,
                     member_get(gather_report(launch->scope, launch, INFINITY, false), "inputs"),
                     "its claim was lost");
    return holds_claim;
}

/* What is left to work out once the job has ended. Another thread does it, between heartbeats. */
struct closing {
    struct launch *launch;
    struct scope scope;
    const json_t *report;
    const json_t *inputs;
    json_t *own_inputs; /* those of the directory, should that be the result */
    const char *model;  /* where a model's result lies, or NULL */
    bool wants_digest;
    struct content content; /* of a stage's directory */
    bool is_digested;
    struct error err;
};

static void *close_job(void *context)
{
    struct closing *closing = context;
    /* Python's helpers, such as its fork server, end a moment after the command. */
    const double deadline = clock_now() + fmin(closing->launch->grace, HELPERS_PATIENCE);
    closing->report = gather_report(&closing->scope, closing->launch, INFINITY, true);
    while (member_text(closing->report, "running") && clock_now() < deadline) {
        clock_sleep(0.2);
        closing->report = gather_report(&closing->scope, closing->launch, INFINITY, false);
    }
    closing->inputs = member_get(closing->report, "inputs");
    closing->own_inputs = scope_json(&closing->scope, json_deep_copy(closing->inputs));
    if (closing->inputs && closing->launch->job.status == 0)
        links_add_inputs(&closing->launch->plan, closing->launch->directory,
                         !closing->launch->stage, closing->own_inputs);
    if (location_is_local(closing->model))
        seal_make(closing->model);
    closing->is_digested =
        closing->wants_digest &&
        content_identify(&closing->scope, closing->launch->directory, &(struct content_options){0},
                         &closing->content, &closing->err);
    return NULL;
}

static void release_closing(void *closing)
{
    scope_close(&((struct closing *)closing)->scope);
}

static struct closing *await_closing(struct launch *launch, const char *model, bool wants_digest)
{
    struct closing *closing = SCOPE_NEW(launch->scope, struct closing);
    *closing = (struct closing){.launch = launch, .model = model, .wants_digest = wants_digest};
    scope_adopt(launch->scope, closing, release_closing);
    attempt_keep_during(&launch->attempt, close_job, closing);
    launch_link_trackers(launch, closing->report);
    return closing;
}

static void add_unfinished(struct launch *launch, const struct closing *closing)
{
    const char *step = member_text(closing->report, "failed");
    step = step ? step : member_text(closing->report, "running");
    if (step) {
        print_note("%s has failed or still runs, so the result will not be reused", step);
        json_object_set_new(closing->own_inputs, scope_format(launch->scope, "unfinished:%s", step),
                            json_string(INPUT_STREAM));
    }
}

/* What a job adds to its result after recording it may come from anything that it has read since.
 * So the result is recorded again, which takes its location from the first record. */
static bool complete_result(struct launch *launch, const struct closing *closing, json_t **result,
                            struct error *err)
{
    static const char *const kept[] = {"uri",    "epoch",   "step",        "resumable", "final",
                                       "best",   "metrics", "budget_free", "decay",     "from",
                                       "layout", "bytes",   "resume"};
    if (member_text(*result, "digest") ||
        !location_has_grown(member_text(*result, "uri"), watcher_last_record(launch->watcher)))
        return true;
    add_unfinished(launch, closing);
    json_t *facts = scope_json(launch->scope, json_pack("{s:O}", "inputs", closing->own_inputs));
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_object_set(facts, kept[i], member_get(*result, kept[i]));
    return attempt_record(&launch->attempt, launch->scope, facts, false, result, err);
}

static bool record_directory(struct launch *launch, const struct closing *closing, bool is_fallback,
                             json_t **result, struct error *err)
{
    const json_int_t bytes = location_size(launch->directory);
    json_t *facts =
        scope_json(launch->scope, json_pack("{s:s, s:o?, s:O}", "uri", launch->directory, "bytes",
                                            bytes < 0 ? NULL : json_integer(bytes), "inputs",
                                            closing->own_inputs));
    if (!facts)
        return error_set(err, ERROR_INPUT, "its path is not UTF-8");
    if (launch->stage && !closing->is_digested) {
        *err = closing->err;
        return false;
    }

    add_unfinished(launch, closing);
    const bool is_resumable = option_flag(launch->call, "resumable");
    const struct budget budget = budget_of_config(member_get(launch->experiment, "budget"));
    json_object_update_new(
        facts, launch->stage ? json_pack("{s:s}", "digest", closing->content.id)
                             : json_pack("{s:b, s:b}", "final", true, "resumable", is_resumable));
    if (!launch->stage)
        json_object_set(
            facts, "metrics",
            trainer_dir_best_metrics(launch->scope, &launch->project, launch->directory));
    /* Success does not show how far the command got. With no position it serves no other run. */
    if (is_resumable && budget.unit != UNIT_NONE)
        json_object_set_new(facts, unit_position_name(budget.unit), json_real(budget.amount));
    return attempt_record(&launch->attempt, launch->scope, facts, is_fallback, result, err);
}

/* A job that runs out of time often saves and exits with 0. One that finishes writes its result. */
static bool has_stopped_short(const struct launch *launch)
{
    const json_t *latest = launch->attempt.latest;
    const struct budget budget = budget_of_config(member_get(launch->experiment, "budget"));
    return latest && budget.unit != UNIT_NONE &&
           member_number(latest, unit_position_name(budget.unit), budget.amount) < budget.amount &&
           location_ends_with(launch->directory, member_text(latest, "uri"),
                              watcher_last_record(launch->watcher));
}

static bool record_success(struct launch *launch, json_t **result, struct error *err)
{
    struct attempt *attempt = &launch->attempt;
    const bool is_offline = client_is_offline(attempt->client);
    if (!scan(launch, err) || (!is_offline && !attempt_find_result(attempt, result, err)))
        return false;
    if (is_offline)
        *result = launch_find_result_offline(launch);
    /* The job may have recorded a result before the outage. */
    const bool is_unknown = attempt->is_cut_off;
    const bool is_empty = !*result && location_is_gone(launch->directory);
    const char *uri = *result ? member_text(*result, "uri") : launch->directory;
    const struct closing *closing =
        await_closing(launch, launch->stage ? NULL : uri, launch->stage && !*result && !is_empty);
    if (!closing->inputs)
        return error_set(err, ERROR_SYSTEM, "the command's inputs could not be gathered");
    if (!*result && !is_empty && has_stopped_short(launch)) {
        attempt_fail(attempt, closing->inputs, "the command stopped short of its budget");
        error_set(err, ERROR_SYSTEM,
                  "the command stopped at a checkpoint short of its budget, so the next launch "
                  "will resume; if it was finished, have it record that with --final");
        if (!attempt->needs_result)
            print_note("%s", err->message);
        return !attempt->needs_result;
    }
    if (is_empty && !is_unknown) {
        attempt_fail(attempt, closing->inputs, "the command left no result");
        return error_set(err, ERROR_SYSTEM,
                         "the command left nothing there, or only empty files; have it write in "
                         "{output_dir}, or record its result with '%s --uri URI'",
                         launch->stage ? "expid output {stage} --claim {claim}"
                                       : "expid checkpoint --final");
    }
    if (is_empty)
        print_note("the command left nothing in its directory, so the attempt has failed unless it "
                   "recorded a result before the outage");
    if (*result ? complete_result(launch, closing, result, err)
                : is_empty || record_directory(launch, closing, is_unknown, result, err))
        return attempt_end(attempt, closing->inputs, err);
    if (err->code == ERROR_INPUT)
        attempt_fail(attempt, NULL, "its result could not be recorded");
    return false;
}

bool launch_finish(struct launch *launch, json_t **result, struct error *err)
{
    struct invocation *call = launch->call;
    const int interruption = job_interruption();
    *result = NULL;
    if (launch->job.status == 0 && !interruption)
        return record_success(launch, result, err);

    /* A trainer that is told to stop often saves and exits with 0, though it is not finished. */
    call->status = launch->job.status ? launch->job.status : 128 + interruption;
    const char *detail =
        interruption ? scope_format(call->scope, "stopped by SIG%s", sigabbrev_np(interruption))
                     : scope_format(call->scope, "exit status %d", call->status);
    print_note("the attempt failed: %s", detail);
    if (!scan(launch, err))
        print_note("%s", err->message);
    const char *lines =
        output_last_lines(call->scope, launch->profile, relay_tail(&launch->job.relay),
                          launch->words, (const char *const *)environ);
    attempt_fail(&launch->attempt, await_closing(launch, NULL, false)->inputs,
                 *lines ? scope_format(call->scope, "%s\n%s", detail, lines) : detail);
    return true;
}
