/* `expid get`: the location of one result. A script goes on to use it, so this never guesses. */
#include "cli/launch/check.h"
#include "cli/launch/location.h"
#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "cli/remote/attempts.h"
#include "config/members.h"

static bool results_of_model(struct remote *remote, const json_t *model, const json_t **run,
                             json_t **results, struct error *err)
{
    json_t *runs, *each, *found;
    size_t index;
    *results = NULL;
    if (!subject_list(remote, "/v1/nodes/{}/descendants?kind=run&depth=1", member_text(model, "id"),
                      &runs, err))
        return false;
    json_array_foreach (runs, index, each) {
        if (!subject_results(remote, each, &found, err))
            return false;
        if (json_array_size(found) == 0)
            continue;
        if (*results)
            return error_set(err, ERROR_CONFLICT,
                             "this model has results for several budgets; name a run, such as "
                             "%.12s or %.12s",
                             member_text(*run, "id"), member_text(each, "id"));
        *run = each;
        *results = found;
    }
    return true;
}

/* Whether some input is known to be different here. One that only Python can digest is not. */
static bool is_ruled_out(const struct project *project, const json_t *result)
{
    json_t *differing = inputs_differing(project, member_get(result, "inputs"));
    const bool differs = json_array_size(differing) > 0;
    json_decref(differing);
    return differs;
}

static bool have_one_digest(const json_t *results)
{
    const char *digest = member_text(json_array_get(results, 0), "digest");
    for (size_t i = 1; digest && i < json_array_size(results); i++)
        if (!reply_says(json_array_get(results, i), "digest", digest))
            return false;
    return digest || json_array_size(results) == 1;
}

/* First as a launcher would, and then by ruling results out. */
static bool choose(struct remote *remote, const json_t *node, const json_t *results,
                   const json_t **chosen, struct error *err)
{
    struct scope *scope = remote->scope;
    struct project project;
    json_object_set_new(remote->body, "lossy", json_true());
    if (!check_remote(remote, client_path(scope, "/v1/nodes/{}/next", member_text(node, "id")),
                      err) ||
        !project_open(scope, NULL, DEFAULT_OUTPUT_DIR, &project, err))
        return false;
    *chosen = member_get(remote->reply, reply_says(node, "kind", "run") ? "checkpoint" : "output");
    if (reply_says(remote->reply, "action", "done") && member_get(*chosen, "input_set"))
        return true;

    json_t *left = scope_json(scope, json_array()), *result;
    size_t index;
    json_array_foreach (results, index, result)
        if (!is_ruled_out(&project, result))
            json_array_append(left, result);
    *chosen = json_array_get(left, 0);
    if (*chosen && have_one_digest(left) &&
        (json_array_size(left) > 1 || member_get(*chosen, "input_set")))
        return true;

    json_array_foreach (results, index, result)
        print_note("%.12s is in %s", member_text(result, "id"), member_text(result, "uri"));
    return error_set(err, ERROR_CONFLICT,
                     "it has %zu results that were made from different inputs, and the files here "
                     "%s; name one of them",
                     json_array_size(results), *chosen ? "do not tell them apart" : "match none");
}

/* If the result cannot be read here, looks for one that can, and was made from the same inputs. */
static bool prefer_readable(struct remote *remote, const json_t *node, const json_t **result,
                            struct error *err)
{
    struct scope *scope = remote->scope;
    const char *path = client_path(scope, "/v1/nodes/{}/next", member_text(node, "id"));
    json_t *unseen = json_array(), *next;
    json_t *question =
        scope_json(scope, json_pack("{s:O*, s:b, s:o}", "inputs", member_get(*result, "inputs"),
                                    "lossy", true, "unseen", unseen));
    json_t *offer = scope_json(scope, json_deep_copy(*result));
    while (!location_choose(offer, NULL, unseen)) {
        if (!client_call(&remote->client, scope, "POST", path, question, &next, err))
            return false;
        offer = member_get(next, reply_says(node, "kind", "run") ? "checkpoint" : "output");
        if (!reply_says(next, "action", "done") ||
            !json_equal(json_object_get(offer, "input_set"), json_object_get(*result, "input_set")))
            return true;
    }
    *result = offer;
    return true;
}

static bool find_result(struct remote *remote, const json_t *node, const json_t **result,
                        struct error *err)
{
    json_t *results = NULL;
    if (reply_says(node, "kind", "model") ? !results_of_model(remote, node, &node, &results, err)
        : subject_is_made(node)           ? !subject_results(remote, node, &results, err)
                                          : false)
        return false;
    if (json_array_size(results) == 0)
        return error_set(
            err, ERROR_NOT_FOUND, "the %s %.12s has no valid result; see 'expid show %.12s'",
            member_text(node, "kind"), member_text(node, "id"), member_text(node, "id"));
    *result = json_array_get(results, json_array_size(results) - 1);
    return (have_one_digest(results) || choose(remote, node, results, result, err)) &&
           prefer_readable(remote, node, result, err);
}

static bool get(struct invocation *call, struct error *err)
{
    struct remote remote;
    struct subject subject;
    if (!remote_open(call, &remote, err) ||
        !subject_find(&remote, call->operands[0], &subject, err))
        return false;
    if (subject.claim)
        return error_set(err, ERROR_INPUT, "that is an attempt; give its run or its stage");

    const json_t *result = subject.result;
    if (!result && !find_result(&remote, subject.node, &result, err))
        return false;
    json_t *shown = scope_json(call->scope, json_deep_copy(result));
    const bool is_here = location_choose(shown, NULL, NULL);
    const char *uri = member_text(shown, "uri"), *fault = result_fault(result);
    if (fault || !is_here)
        return error_set(err, ERROR_NOT_FOUND, "the result %.12s in %s cannot be used: %s",
                         member_text(result, "id"), uri,
                         fault ? fault : "nothing is there on this machine");
    if (option_flag(call, "json"))
        print_json(shown);
    else
        print_line("%s", uri);
    return true;
}

const struct command get_command = {
    .name = "get",
    .operands = "NAME|ID",
    .summary = "Print where a result lies, for a script",
    .details =
        "It takes a checkpoint, an output, a run, a stage, or a model with one finished run.\n"
        "Of results that were made from different inputs, the files here choose one.\n"
        "The exit status is 3 if there is no valid result, and 4 if there are several.",
    .example = "expid get summarizer@prod",
    .options = {json_options, client_options},
    .run = get,
};
