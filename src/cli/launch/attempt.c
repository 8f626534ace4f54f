#include "cli/launch/attempt.h"

#include "base/clock.h"
#include "base/thread.h"
#include "cli/launch/location.h"
#include "cli/launch/trainer_dir.h"
#include "cli/output/print.h"
#include "cli/project/script.h"
#include "cli/watcher/survey.h"
#include "cli/watcher/watcher.h"
#include "config/members.h"

#include <math.h>
#include <stdio.h>

enum {
    LONGEST_POLL = 20,
    LONGEST_INTERVAL = 20,
    HEARTBEAT_PATIENCE = 10,
};

/* Takes the reference to `body`. */
static bool send_body(struct attempt *attempt, struct scope *scope, const char *method,
                      const char *pattern, const char *id, json_t *body, json_t **reply,
                      struct error *err)
{
    return client_call(attempt->client, scope, method, client_path(scope, pattern, id),
                       scope_json(scope, body), reply, err);
}

static json_t *offer_in(const json_t *next)
{
    return member_get(next, member_get(next, "output") ? "output" : "checkpoint");
}

json_t *attempt_offer(const struct attempt *attempt)
{
    return offer_in(attempt->next);
}

/*
 * Points an offer at a location that we can read, or else adds its places to `unseen`. Those that
 * are gone are taken from its record, unless that is another token's.
 */
static bool locate(struct attempt *attempt, json_t *offer, json_t *unseen, bool is_quiet,
                   bool *is_found, struct error *err)
{
    SCOPE(scope);
    json_t *gone = scope_json(&scope, json_array()), *reply;
    *is_found = location_choose(offer, gone, unseen);
    if (!*is_found && !is_quiet)
        print_note("the %s %s %s", attempt->is_stage ? "output" : "checkpoint",
                   member_text(offer, "uri"),
                   json_array_size(gone) ? "is gone"
                                         : "cannot be read here, so this launch alone skips it");
    return json_array_size(gone) == 0 ||
           send_body(attempt, &scope, "PATCH",
                     attempt->is_stage ? "/v1/outputs/{}" : "/v1/checkpoints/{}",
                     member_text(offer, "id"), json_pack("{s:O}", "remove_copies", gone), &reply,
                     err) ||
           err->code == ERROR_FORBIDDEN;
}

/*
 * A result without inputs was recorded by hand or by an older launcher, so nothing shows what it
 * was made from. A stage's code is in no ID, so there that settles it. A model's result still
 * serves if no file that it may have read has been written since.
 */
static bool is_unproven(const struct attempt *attempt, const struct watch_plan *plan,
                        const json_t *offer)
{
    SCOPE(scope);
    struct timespec created = {0};
    if (!offer || member_get(offer, "input_set"))
        return false;
    clock_parse(member_text(offer, "created"), &created);
    const char *uri = member_text(offer, "uri");
    const char *newer = attempt->is_stage ? NULL : survey_find_newer(&scope, plan, uri, &created);
    if (attempt->is_stage)
        print_note("nothing shows that this code made %s", uri);
    else if (newer)
        print_note("%s records no inputs, and %s has been written since", uri,
                   project_name_of(&scope, plan->project, newer));
    return attempt->is_stage || newer;
}

bool attempt_may_go_on(const struct watch_plan *plan, const json_t *checkpoint)
{
    return !member_bool(checkpoint, "final", false) &&
           script_matches(plan->spelling.data, "--final([^[:alnum:]_-]|$)");
}

/* Whether a run is called done by a checkpoint that may not be the job's result. */
static bool is_midway(const struct attempt *attempt, const struct watch_plan *plan,
                      const json_t *next)
{
    SCOPE(scope);
    const json_t *offer = member_get(next, "checkpoint");
    const char *made_under = member_text(offer, "claim");
    json_t *claim;
    struct error ignored;
    if (!reply_says(next, "action", "done") || !made_under || !attempt_may_go_on(plan, offer))
        return false;
    return !member_get(offer, "outcome") ||
           !client_call(attempt->client, &scope, "GET",
                        client_path(&scope, "/v1/claims/{}", made_under), NULL, &claim, &ignored) ||
           !reply_says(claim, "outcome", "finished");
}

bool attempt_register(struct attempt *attempt, const struct watch_plan *plan, json_t *request,
                      json_t **reply, struct error *err)
{
    json_t *body = scope_json(attempt->scope, json_copy(request));
    json_t *claim = json_pack("{s:b}", "unless_staged", true);
    json_object_update(claim, attempt->terms);
    json_object_set_new(body, "claim", claim);
    json_t *inputs = json_deep_copy(plan->inputs);
    json_object_set_new(body, "inputs", inputs);
    json_object_update(body, attempt->question);
    asked_add_digests(attempt->asked, plan->project, inputs);
    const size_t foreseen = json_object_size(inputs);
    if (!check_ask(&(struct checker){attempt->scope, attempt->client, plan->project},
                   "/v1/experiments", body, reply, err))
        return false;
    if (json_object_size(inputs) > foreseen)
        asked_remember(attempt->asked, inputs);
    attempt->first = member_get(*reply, "next");
    return true;
}

static bool take_first(struct attempt *attempt, json_t **next)
{
    *next = attempt->first;
    attempt->first = NULL;
    return *next;
}

/* Files may change during a wait, so each question starts again from the inputs that are known. */
static bool ask(struct attempt *attempt, const struct checker *checker,
                const struct watch_plan *plan, double wait, json_t **next, struct error *err)
{
    struct scope *scope = checker->scope;
    const char *path = client_path(scope, "/v1/nodes/{}/claims", attempt->node);
    json_t *question = scope_json(
        scope, json_pack("{s:f, s:o}", "wait", wait, "inputs", json_deep_copy(plan->inputs)));
    json_object_update(question, attempt->terms);
    json_object_update(question, attempt->question);
    json_t *unseen = scope_json(scope, json_array());
    while (take_first(attempt, next) || check_ask(checker, path, question, next, err)) {
        json_t *offer = offer_in(*next);
        bool is_found;
        if (reply_says(*next, "action", "wait") && json_array_size(unseen))
            check_pause(wait);
        if (reply_says(*next, "action", "wait") || !offer)
            return true;
        if (!locate(attempt, offer, unseen, wait > 0, &is_found, err))
            return false;
        if (!is_found) {
            check_skip(question, unseen);
        } else if (is_midway(attempt, plan, *next)) {
            if (wait <= 0)
                print_note(
                    "%s is skipped, since the job may go on from there to a final checkpoint",
                    member_text(offer, "uri"));
            json_array_append(unseen, member_get(offer, "uri"));
            check_skip(question, unseen);
        } else if (is_unproven(attempt, plan, offer)) {
            json_object_set_new(attempt->question, "needs_inputs", json_true());
            json_object_update(question, attempt->question);
        } else {
            return true;
        }
    }
    return false;
}

bool attempt_wait(struct scope *scope, const json_t *next, double deadline, const char **awaited,
                  double *wait, struct error *err)
{
    const json_t *held = member_get(next, "held");
    const char *holder = member_text(held, "holder");
    *wait = fmin(deadline - clock_now(), LONGEST_POLL);
    if (!holder)
        return error_set(err, ERROR_SYSTEM, "the service says to wait, but not for whom");
    if (*wait <= 0)
        return error_set(err, ERROR_CONFLICT, "%s holds %.12s until %s",
                         print_safe(scope, bytes_of(holder)), member_text(held, "node"),
                         member_text(held, "expires"));
    if (!*awaited || strcmp(*awaited, holder) != 0) {
        *awaited = scope_text(scope, bytes_of(holder));
        print_note("waiting for %s, which holds %.12s", holder, member_text(held, "node"));
    }
    return true;
}

bool attempt_begin(struct attempt *attempt, const struct watch_plan *plan, double deadline,
                   struct error *err)
{
    const char *awaited = NULL;
    for (double wait = 0;;) {
        SCOPE(scope);
        json_t *next;
        if (!ask(attempt, &(struct checker){&scope, attempt->client, plan->project}, plan, wait,
                 &next, err))
            return false;
        if (!reply_says(next, "action", "wait")) {
            attempt->next = scope_json(attempt->scope, json_incref(next));
            attempt->claim = member_text(member_get(next, "claim"), "id");
            if (attempt->claim)
                attempt->journal =
                    journal_in(attempt->scope, journal_directory(attempt->scope, false),
                               attempt->node, attempt->claim);
            attempt->has_waited |= awaited != NULL;
            attempt->recorded = scope_json(attempt->scope, json_object());
            return attempt->claim || reply_says(next, "action", "done") ||
                   error_set(err, ERROR_SYSTEM, "the service gave neither a claim nor a result");
        }
        if (!attempt_wait(attempt->scope, next, deadline, &awaited, &wait, err))
            return false;
    }
}

double attempt_interval(const struct attempt *attempt)
{
    return fmin(member_number(member_get(attempt->next, "claim"), "ttl", 3) / 3, LONGEST_INTERVAL);
}

bool attempt_is_behind(const struct attempt *attempt)
{
    return attempt->is_cut_off || attempt->separate || journal_exists(&attempt->journal);
}

/* ERROR_CONFLICT if the records have been stored as invalid. */
static bool send_journal(struct attempt *attempt, struct client client, struct error *err)
{
    SCOPE(scope);
    json_t *receipt;
    if (client_is_offline(&client))
        return true;
    if (!journal_send(&client, &scope, &attempt->journal, &receipt, err))
        return false;
    if (member_bool(receipt, "separate", false) && !attempt->separate) {
        attempt->separate = scope_text(attempt->scope, bytes_of(member_text(receipt, "attempt")));
        print_note("the claim was lost, so the journal is stored as the separate attempt %.12s",
                   attempt->separate);
    }
    return !member_text(receipt, "invalidation") ||
           error_set(err, ERROR_CONFLICT, "the attempt's records are invalid: %s",
                     member_text(receipt, "invalidation"));
}

bool attempt_heartbeat(struct attempt *attempt, const json_t *inputs, struct error *err)
{
    SCOPE(scope);
    if (client_is_offline(attempt->client))
        return true;
    struct client once =
        client_for_one_try(attempt->client, fmin(fmax(attempt_interval(attempt), JOURNAL_PATIENCE),
                                                 HEARTBEAT_PATIENCE));
    json_t *claim, *body = scope_json(&scope, json_pack("{s:O*, s:s*}", "inputs", inputs, "as_of",
                                                        inputs ? attempt->expires.text : NULL));
    const bool ok = client_call(&once, &scope, "POST",
                                client_path(&scope, "/v1/claims/{}/heartbeat", attempt->claim),
                                body, &claim, err);
    attempt->is_cut_off = !ok && journal_is_outage(err);
    if (!ok && err->code == ERROR_NOT_FOUND)
        err->code = ERROR_CONFLICT;
    if (ok)
        snprintf(attempt->expires.text, sizeof attempt->expires.text, "%s",
                 member_text(claim, "expires"));
    return ok && send_journal(attempt, client_for_one_try(&once, JOURNAL_SEND_PATIENCE), err);
}

void attempt_keep_during(struct attempt *attempt, void *(*work)(void *), void *context)
{
    for (const pthread_t thread = thread_start(work, context);;) {
        struct error ignored; /* if the claim is lost, its next use will say so */
        const struct timespec until = clock_timespec(clock_now() + attempt_interval(attempt));
        if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &until) == 0)
            return;
        attempt_heartbeat(attempt, NULL, &ignored);
    }
}

static const char *results_path(struct scope *scope, const struct attempt *attempt)
{
    return client_path(scope,
                       attempt->is_stage ? "/v1/nodes/{}/outputs" : "/v1/runs/{}/checkpoints",
                       attempt->node);
}

static bool write_or_keep(struct attempt *attempt, struct scope *scope, struct journal_write write,
                          json_t **reply, struct error *err)
{
    bool is_kept;
    write.path = attempt_is_behind(attempt) ? NULL : write.path;
    const bool ok =
        journal_write(attempt->client, scope, &attempt->journal, write, reply, &is_kept, err);
    attempt->is_cut_off |= is_kept && write.path;
    return ok;
}

bool attempt_record(struct attempt *attempt, struct scope *scope, json_t *facts, bool is_fallback,
                    json_t **result, struct error *err)
{
    /* No heartbeat will complete it, and the job may be killed before the end could. */
    if (attempt_is_behind(attempt) && !member_get(facts, "inputs"))
        json_object_set(
            facts, "inputs",
            member_get(watcher_ask(scope, attempt->claim, JOURNAL_SEND_PATIENCE), "inputs"));
    json_object_update_new(facts, json_pack("{s:s, s:O*}", "claim", attempt->claim, "layout",
                                            member_get(attempt->question, "layout")));
    return write_or_keep(attempt, scope,
                         (struct journal_write){"POST",
                                                is_fallback ? NULL : results_path(scope, attempt),
                                                is_fallback ? "fallback" : "record", .body = facts},
                         result, err);
}

/* For the calls after the job has ended. */
static struct client closing_client(const struct attempt *attempt)
{
    if (attempt->needs_result)
        return *attempt->client;
    return client_for_one_try(attempt->client,
                              attempt->is_cut_off ? JOURNAL_PATIENCE : HEARTBEAT_PATIENCE);
}

bool attempt_find_result(struct attempt *attempt, json_t **result, struct error *err)
{
    struct scope *scope = attempt->scope;
    struct client client = closing_client(attempt);
    json_t *list, *item;
    size_t index;
    *result = NULL;
    const bool ok =
        send_journal(attempt, client, err) &&
        pages_gather(&client, scope, results_path(scope, attempt), SIZE_MAX, &list, err);
    attempt->is_cut_off = !ok && journal_is_outage(err);
    if (!ok)
        return attempt->is_cut_off && !attempt->needs_result;
    json_array_foreach (member_get(list, "items"), index, item) {
        if (member_bool(item, "missing", false) ||
            !(reply_says(item, "claim", attempt->claim) ||
              (attempt->separate && reply_says(item, "claim", attempt->separate))))
            continue;
        if (attempt->is_stage || member_get(item, "outcome"))
            *result = item;
        else if (!attempt->latest ||
                 strcmp(member_text(item, "created"), member_text(attempt->latest, "created")) > 0)
            attempt->latest = item;
    }
    return true;
}

static bool record_found(struct attempt *attempt, json_t *record, struct error *err)
{
    SCOPE(scope);
    const char *path = member_text(record, "uri");
    json_t *checkpoint = NULL;
    if (!attempt_record(attempt, &scope, record, false, &checkpoint, err)) {
        if (err->code != ERROR_INPUT)
            return false;
        print_note("%s is not recorded: %s", path, err->message);
    }
    json_object_set_new(attempt->recorded, path, json_pack("s?", member_text(checkpoint, "id")));
    return true;
}

bool attempt_scan(struct attempt *attempt, const struct project *project, const char *directory,
                  struct error *err)
{
    SCOPE(scope);
    size_t index;
    const char *path;
    json_t *value, *reply;
    void *spare;
    const json_t *records = trainer_dir_records(&scope, project, directory, attempt->recorded);
    json_array_foreach (records, index, value)
        if (!record_found(attempt, value, err))
            return false;

    json_object_foreach_safe (attempt->recorded, spare, path, value) {
        if (!json_is_string(value) || !location_is_gone(path))
            continue;
        const char *id = json_string_value(value);
        json_t *body = scope_json(
            &scope, json_pack("{s:[s], s:s}", "remove_copies", path, "claim", attempt->claim));
        if (!write_or_keep(attempt, &scope,
                           (struct journal_write){"PATCH",
                                                  client_path(&scope, "/v1/checkpoints/{}", id),
                                                  "correction", id, body},
                           &reply, err))
            return false;
        json_object_del(attempt->recorded, path);
    }
    return true;
}

static bool end(struct attempt *attempt, const json_t *inputs, const char *failure,
                struct error *err)
{
    SCOPE(scope);
    json_t *claim, *body = scope_json(&scope, json_pack("{s:s*, s:s*, s:O*}", "outcome",
                                                        failure ? "failed" : NULL, "detail",
                                                        failure, "inputs", inputs));
    const char *path = client_path(&scope, "/v1/claims/{}/end", attempt->claim);
    asked_remember(attempt->asked, inputs);
    if (!write_or_keep(attempt, &scope, (struct journal_write){"POST", path, "end", .body = body},
                       &claim, err))
        return false;
    if (send_journal(attempt, closing_client(attempt), err))
        return true;
    if (!journal_is_outage(err))
        return false;
    print_note("the journal is not sent; 'expid sync' or the next launch sends it");
    return true;
}

bool attempt_end(struct attempt *attempt, const json_t *inputs, struct error *err)
{
    return end(attempt, inputs, NULL, err);
}

void attempt_fail(struct attempt *attempt, const json_t *inputs, const char *detail)
{
    struct error err;
    attempt->needs_result = false;
    if (!end(attempt, inputs, detail, &err))
        print_note("the failure is not recorded: %s", err.message);
}
