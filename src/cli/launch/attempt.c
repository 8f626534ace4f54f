#include "cli/launch/attempt.h"

#include "base/clock.h"
#include "base/number.h"
#include "cli/launch/trainer_dir.h"
#include "cli/output/print.h"
#include "config/members.h"
#include "identity/budget.h"

#include <errno.h>
#include <fts.h>
#include <math.h>
#include <sys/stat.h>

enum {
    LONGEST_POLL = 20,
    LONGEST_INTERVAL = 20,
    FAILURE_TIMEOUT = 10,
};

static const char *id_of_stage(const struct attempt *attempt, const char *stage)
{
    return member_text(member_get(attempt->experiment, "ids"), stage);
}

/* Takes the reference to `body`. */
static bool send_body(struct attempt *attempt, struct scope *scope, const char *method,
                      const char *pattern, const char *id, json_t *body, json_t **reply,
                      struct error *err)
{
    return client_call(attempt->client, scope, method, client_path(scope, pattern, id),
                       scope_json(scope, body), reply, err);
}

/* The bytes of a directory's files and links, until there are `enough`; -1 if some are hidden. */
static json_int_t size_of_tree(const char *directory, json_int_t enough)
{
    const int how = FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR;
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, how, NULL);
    if (!walk)
        return -1;
    json_int_t bytes = 0;
    for (const FTSENT *entry; bytes >= 0 && bytes < enough && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            bytes += entry->fts_statp->st_size;
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS)
            bytes = -1;
    fts_close(walk);
    return bytes;
}

/*
 * Only a path that certainly holds nothing: not a URL, nor one that we may not look at. The purge
 * of a scratch disk deletes files and leaves their directories.
 */
static bool is_gone(const char *uri)
{
    struct stat status;
    if (!uri || uri[0] != '/')
        return false;
    if (stat(uri, &status) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return S_ISDIR(status.st_mode) && size_of_tree(uri, 1) == 0;
}

static bool ask(struct attempt *attempt, struct scope *scope, double wait, json_t **next,
                struct error *err)
{
    const char *run = id_of_stage(attempt, "run");
    json_t *body = json_pack("{s:f, s:s?}", "wait", wait, "layout", attempt->layout);
    json_object_update(body, attempt->terms);
    const double timeout = attempt->client->timeout;
    attempt->client->timeout += wait;
    bool ok = send_body(attempt, scope, "POST", "/v1/nodes/{}/claims", run, body, next, err);
    attempt->client->timeout = timeout;

    while (ok && !reply_says(*next, "action", "wait")) {
        const json_t *offered = member_get(*next, "checkpoint");
        if (!is_gone(member_text(offered, "uri")))
            break;
        print_note("the checkpoint %s is gone", member_text(offered, "uri"));
        ok = send_body(attempt, scope, "POST", "/v1/checkpoints/{}/missing",
                       member_text(offered, "id"),
                       json_pack("{s:s, s:O, s:s?}", "run", run, "claim", attempt->terms, "layout",
                                 attempt->layout),
                       next, err);
    }
    return ok;
}

bool attempt_begin(struct attempt *attempt, double patience, struct error *err)
{
    const double deadline = clock_now() + patience;
    const char *awaited = NULL;
    for (;;) {
        SCOPE(scope);
        const double left = fmax(deadline - clock_now(), 0);
        json_t *next;
        if (!ask(attempt, &scope, awaited ? fmin(left, LONGEST_POLL) : 0, &next, err))
            return false;
        const json_t *held = member_get(next, "held");
        const char *holder = member_text(held, "holder");
        if (!reply_says(next, "action", "wait") || !holder) {
            attempt->next = scope_json(attempt->scope, json_incref(next));
            attempt->claim = member_text(member_get(next, "claim"), "id");
            attempt->has_waited = awaited != NULL;
            attempt->recorded = scope_json(attempt->scope, json_object());
            return attempt->claim || reply_says(next, "action", "done") ||
                   error_set(err, ERROR_SYSTEM, "the service gave neither a claim nor a result");
        }
        if (left == 0)
            return error_set(err, ERROR_CONFLICT, "%s holds %.12s until %s",
                             print_safe(&scope, bytes_of(holder)), member_text(held, "node"),
                             member_text(held, "expires"));
        if (!awaited || strcmp(awaited, holder) != 0) {
            awaited = scope_text(attempt->scope, bytes_of(holder));
            print_note("waiting for %s, which holds %.12s", holder, member_text(held, "node"));
        }
    }
}

double attempt_interval(const struct attempt *attempt)
{
    return fmin(member_number(member_get(attempt->next, "claim"), "ttl", 1) / 3, LONGEST_INTERVAL);
}

bool attempt_heartbeat(struct attempt *attempt, struct error *err)
{
    SCOPE(scope);
    json_t *claim;
    if (send_body(attempt, &scope, "POST", "/v1/claims/{}/heartbeat", attempt->claim, NULL, &claim,
                  err))
        return true;
    if (err->code == ERROR_NOT_FOUND)
        err->code = ERROR_CONFLICT;
    return false;
}

/* Takes the reference to `facts`. */
static bool record(struct attempt *attempt, struct scope *scope, json_t *facts, json_t **checkpoint,
                   struct error *err)
{
    json_object_update_new(
        facts, json_pack("{s:s, s:s?}", "claim", attempt->claim, "layout", attempt->layout));
    return send_body(attempt, scope, "POST", "/v1/runs/{}/checkpoints", id_of_stage(attempt, "run"),
                     facts, checkpoint, err);
}

static bool record_if_whole(struct attempt *attempt, const char *path, struct error *err)
{
    SCOPE(scope);
    struct trainer_checkpoint found;
    json_t *checkpoint = NULL;
    if (!trainer_dir_read(&scope, path, &found, err))
        return true;
    if (!record(attempt, &scope, json_incref(trainer_dir_record(&scope, &found)), &checkpoint,
                err)) {
        if (err->code != ERROR_INPUT)
            return false;
        print_note("%s is not recorded: %s", path, err->message);
    }
    json_object_set_new(attempt->recorded, path, json_pack("s?", member_text(checkpoint, "id")));
    return true;
}

bool attempt_watch(struct attempt *attempt, const char *directory, struct error *err)
{
    SCOPE(scope);
    size_t index;
    const char *path;
    json_t *value, *reply;
    void *spare;
    const json_t *paths = trainer_dir_list(&scope, directory);
    json_array_foreach (paths, index, value)
        if (!json_object_get(attempt->recorded, json_string_value(value)) &&
            !record_if_whole(attempt, json_string_value(value), err))
            return false;

    json_object_foreach_safe (attempt->recorded, spare, path, value) {
        if (!json_is_string(value) || !is_gone(path))
            continue;
        if (!send_body(attempt, &scope, "PATCH", "/v1/checkpoints/{}", json_string_value(value),
                       json_pack("{s:b, s:s}", "missing", true, "claim", attempt->claim), &reply,
                       err))
            return false;
        json_object_del(attempt->recorded, path);
    }
    return true;
}

static bool end(struct attempt *attempt, const char *outcome, const char *detail, struct error *err)
{
    SCOPE(scope);
    json_t *claim;
    return send_body(attempt, &scope, "POST", "/v1/claims/{}/end", attempt->claim,
                     json_pack("{s:s, s:s?}", "outcome", outcome, "detail", detail), &claim, err);
}

static bool record_directory(struct attempt *attempt, struct scope *scope, const char *directory,
                             bool is_resumable, json_t **result, struct error *err)
{
    if (is_gone(directory)) {
        attempt_fail(attempt, "the command left no result");
        return error_set(
            err, ERROR_SYSTEM,
            "the command left nothing there, or only empty files; have it write in "
            "{output_dir}, or record its result with 'expid checkpoint --final --uri URI'");
    }

    const struct budget budget = budget_of_config(member_get(attempt->experiment, "budget"));
    const json_int_t bytes = size_of_tree(directory, INT64_MAX);
    json_t *facts = json_pack("{s:s, s:b, s:b, s:o?}", "uri", directory, "final", true, "resumable",
                              is_resumable, "bytes", bytes < 0 ? NULL : json_integer(bytes));
    /* Success does not show how far the command got. With no position it serves no other run. */
    if (is_resumable && budget.unit != UNIT_NONE)
        json_object_set_new(facts, unit_position_name(budget.unit), json_real(budget.amount));
    return record(attempt, scope, facts, result, err);
}

bool attempt_finish(struct attempt *attempt, const char *directory, bool is_resumable,
                    struct error *err)
{
    SCOPE(scope);
    const struct budget budget = budget_of_config(member_get(attempt->experiment, "budget"));
    const bool has_budget = budget.unit != UNIT_NONE;
    const char *path = client_path(&scope, "/v1/models/{}/resume", id_of_stage(attempt, "model"));
    if (has_budget)
        path =
            client_query(&scope, path, unit_name(budget.unit), number_format(budget.amount).text);
    json_t *next;
    if (!client_call(attempt->client, &scope, "GET", path, NULL, &next, err))
        return false;

    json_t *result = member_get(next, "checkpoint");
    if (!reply_says(next, "action", "done") &&
        !record_directory(attempt, &scope, directory, is_resumable, &result, err))
        return false;
    const bool is_short = has_budget && member_number(result, unit_position_name(budget.unit),
                                                      INFINITY) < budget.amount;
    return end(attempt, is_short ? "stopped_early" : "finished", NULL, err);
}

void attempt_fail(struct attempt *attempt, const char *detail)
{
    struct error err;
    attempt->client->timeout = fmin(attempt->client->timeout, FAILURE_TIMEOUT);
    if (!end(attempt, "failed", detail, &err))
        print_note("the failure is not recorded: %s", err.message);
}
