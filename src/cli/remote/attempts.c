#include "cli/remote/attempts.h"

#include "base/number.h"
#include "config/formats/json.h"
#include "config/members.h"

#include <fnmatch.h>

enum {
    MOST_TRIED = 20 /* attempts, in the search for one that has a provenance */
};

/* Leaves the remote's own `reply` as it is, since a command may still have to print that. */
static bool fetch(struct remote *remote, const char *pattern, const char *id, json_t **reply,
                  struct error *err)
{
    json_t *earlier = remote->reply;
    const bool ok = remote_call(remote, "GET", pattern, id, err);
    *reply = ok ? remote->reply : NULL;
    remote->reply = earlier;
    return ok;
}

bool subject_find(struct remote *remote, const char *id, struct subject *subject, struct error *err)
{
    json_t *found;
    *subject = (struct subject){0};
    if (fetch(remote, "/v1/nodes/{}", id, &found, err)) {
        if (!reply_says(found, "kind", "checkpoint")) {
            subject->node = found;
            return true;
        }
        if (!fetch(remote, "/v1/checkpoints/{}", member_text(found, "id"), &subject->result, err))
            return false;
        json_object_update_missing(subject->result, found);
    } else if (err->code == ERROR_NOT_FOUND && fetch(remote, "/v1/outputs/{}", id, &found, err)) {
        subject->result = found;
    } else if (err->code == ERROR_NOT_FOUND && fetch(remote, "/v1/claims/{}", id, &found, err)) {
        subject->claim = found;
    } else if (err->code == ERROR_NOT_FOUND) {
        error_set(err, ERROR_NOT_FOUND,
                  "no node, output or claim goes by '%s'; a prefix needs 4 digits or more", id);
    }
    return subject->result || subject->claim;
}

bool subject_is_made(const json_t *node)
{
    return node && fnmatch("@(corpus|model)", member_text(node, "kind"), FNM_EXTMATCH) != 0;
}

bool subject_list(struct remote *remote, const char *pattern, const char *id, json_t **items,
                  struct error *err)
{
    json_t *list;
    if (!pages_gather(&remote->client, remote->scope, client_path(remote->scope, pattern, id),
                      SIZE_MAX, &list, err))
        return false;
    *items = member_get(list, "items");
    return true;
}

const char *result_fault(const json_t *result)
{
    return member_bool(result, "invalid", false)    ? "it has been invalidated"
           : member_bool(result, "missing", false)  ? "it is marked missing"
           : member_bool(result, "withheld", false) ? "it is withheld until its owner confirms it"
           : member_bool(result, "pending", false)  ? "its launcher has not reported its inputs"
                                                    : NULL;
}

/* Of the valid results in `list`, keeps the newest for each set of inputs. */
static void add_by_inputs(const json_t *list, json_t *by_inputs)
{
    size_t index;
    json_t *result;
    json_array_foreach (list, index, result) {
        const char *set = member_text(result, "input_set");
        if (!result_fault(result))
            json_object_set(by_inputs, set ? set : "", result);
    }
}

/* A run's result may be a checkpoint of another run, or of an equivalent model. */
static bool find_any_result(struct remote *remote, const json_t *run, json_t **result,
                            struct error *err)
{
    struct scope *scope = remote->scope;
    const char *unit, *path = client_path(scope, "/v1/models/{}/resume?inputs=any&lossy=true",
                                          member_text(member_get(run, "parents"), "model"));
    json_t *amount, *next;
    json_object_foreach (member_get(run, "config"), unit, amount)
        path = client_query(scope, path, unit, number_format(json_number_value(amount)).text);
    if (!client_call(&remote->client, scope, "GET", path, NULL, &next, err))
        return false;
    *result = reply_says(next, "action", "done") ? member_get(next, "checkpoint") : NULL;
    return true;
}

/* Only the service knows what serves a run, so it is asked once with each set of inputs. */
static bool find_results_of_run(struct remote *remote, const json_t *run, json_t *by_inputs,
                                struct error *err)
{
    struct scope *scope = remote->scope;
    json_t *any, *list, *checkpoint, *next, *sets = scope_json(scope, json_object());
    if (!find_any_result(remote, run, &any, err))
        return false;
    if (!any)
        return true;
    const char *own = member_text(member_get(run, "parents"), "model"), *set;
    const char *models[] = {own, reply_says(any, "model", own) ? NULL : member_text(any, "model")};
    for (size_t i = 0; i < ARRAY_LEN(models) && models[i]; i++) {
        if (!subject_list(remote, "/v1/models/{}/checkpoints", models[i], &list, err))
            return false;
        add_by_inputs(list, sets);
    }

    const char *path = client_path(scope, "/v1/nodes/{}/next", member_text(run, "id"));
    json_t *served = scope_json(scope, json_pack("[O]", any));
    json_object_foreach (sets, set, checkpoint) {
        const json_t *question =
            scope_json(scope, json_pack("{s:O*, s:b}", "inputs", member_get(checkpoint, "inputs"),
                                        "lossy", true));
        if (!client_call(&remote->client, scope, "POST", path, question, &next, err))
            return false;
        if (reply_says(next, "action", "done"))
            json_array_append(served, member_get(next, "checkpoint"));
    }
    add_by_inputs(served, by_inputs);
    return true;
}

bool subject_results(struct remote *remote, const json_t *node, json_t **results, struct error *err)
{
    json_t *by_inputs = scope_json(remote->scope, json_object()), *outputs, *result;
    if (reply_says(node, "kind", "run")) {
        if (!find_results_of_run(remote, node, by_inputs, err))
            return false;
    } else {
        if (!subject_list(remote, "/v1/nodes/{}/outputs", member_text(node, "id"), &outputs, err))
            return false;
        add_by_inputs(outputs, by_inputs);
    }

    const char *set;
    *results = scope_json(remote->scope, json_array());
    json_object_foreach (by_inputs, set, result)
        json_array_append(*results, result);
    return true;
}

/* Not through client_call, which would lose the difference between 1 and 1.0 in a config. */
static bool try_claim(struct remote *remote, const char *id, const char **claim,
                      json_t **provenance, struct error *err)
{
    struct scope *scope = remote->scope;
    struct bytes text;
    json_t *parts;
    if (!client_download(&remote->client, scope, client_path(scope, "/v1/claims/{}/provenance", id),
                         &text, err) ||
        !json_read(scope, text, &parts, err))
        return false;
    if (json_object_size(parts) > 0) {
        *claim = id;
        *provenance = parts;
    }
    return true;
}

bool subject_provenance(struct remote *remote, const struct subject *subject, const char **claim,
                        json_t **provenance, struct error *err)
{
    *claim = NULL;
    *provenance = NULL;
    if (!subject->node) {
        const char *id = subject->claim ? member_text(subject->claim, "id")
                                        : member_text(subject->result, "claim");
        return !id || try_claim(remote, id, claim, provenance, err);
    }
    if (reply_says(subject->node, "kind", "corpus"))
        return true;

    json_t *claims;
    if (!subject_list(remote, "/v1/claims?node={}", member_text(subject->node, "id"), &claims, err))
        return false;
    for (int wants_finished = 1; wants_finished >= 0; wants_finished--)
        for (size_t i = json_array_size(claims), tried = 0; !*claim && tried < MOST_TRIED && i--;) {
            const json_t *attempt = json_array_get(claims, i);
            const bool is_finished = reply_says(attempt, "outcome", "finished") ||
                                     reply_says(attempt, "outcome", "stopped_early");
            if (is_finished != wants_finished)
                continue;
            tried++;
            if (!try_claim(remote, member_text(attempt, "id"), claim, provenance, err))
                return false;
        }
    return true;
}
