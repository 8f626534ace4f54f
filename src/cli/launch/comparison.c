#include "cli/launch/comparison.h"

#include "cli/launch/location.h"
#include "cli/output/print.h"
#include "cli/project/source.h"
#include "config/members.h"

#include <stdlib.h>

bool comparison_begin(struct launch *launch, json_t **verdict, struct error *err)
{
    struct attempt *attempt = &launch->attempt;
    struct scope *scope = launch->scope;
    if (!launch_register(launch, false, err) || !launch_find_upstream(launch, 0, err))
        return false;
    json_t *question =
        scope_json(scope, json_pack("{s:o}", "inputs", json_deep_copy(launch->plan.inputs)));
    json_object_update(question, attempt->question);
    if (!check_ask(&(struct checker){scope, attempt->client, &launch->project},
                   client_path(scope, "/v1/nodes/{}/next", attempt->node), question, verdict, err))
        return false;

    location_choose(member_get(*verdict, "checkpoint"), NULL, NULL);
    const char *uri = member_text(member_get(*verdict, "checkpoint"), "uri");
    if (!reply_says(*verdict, "action", "done"))
        return error_set(err, ERROR_NOT_FOUND,
                         "there is no result to check until 'expid run' has made one: %s",
                         member_text(*verdict, "reason"));
    if (uri[0] != '/' || location_is_gone(uri))
        return error_set(err, ERROR_NOT_FOUND,
                         "the result to check, %s, is not on this machine's disks", uri);
    print_note("checking %s, by training again from the start", uri);
    json_object_set_new(attempt->question, "fresh", json_true());
    return true;
}

/* A result, and then each checkpoint that it was resumed from. */
static bool read_chain(struct launch *launch, json_t *result, json_t *chain, struct error *err)
{
    json_array_append(chain, result);
    const char *from = member_text(result, "from");
    return !from || (client_call(&launch->remote.client, launch->scope, "GET",
                                 client_path(launch->scope, "/v1/checkpoints/{}", from), NULL,
                                 &result, err) &&
                     read_chain(launch, result, chain, err));
}

static bool withdraw(struct launch *launch, const json_t *calls, struct error *err)
{
    const bool is_wanted = option_flag(launch->call, "withdraw");
    size_t index;
    json_t *call, *reply;
    json_array_foreach (calls, index, call) {
        if (!is_wanted)
            print_note("%s", member_text(call, "advice"));
        else if (client_call(&launch->remote.client, launch->scope, member_text(call, "method"),
                             member_text(call, "path"), member_get(call, "body"), &reply, err))
            print_note("withdrawn: %s", member_text(call, "effect"));
        else
            return error_wrap(err, "withdrawing the reuse");
    }
    return true;
}

bool comparison_report(struct launch *launch, json_t *verdict, json_t *fresh, struct error *err)
{
    json_t *chain = json_array(), *comparison;
    json_t *question = scope_json(launch->scope, json_pack("{s:O, s:o, s:O}", "verdict", verdict,
                                                           "chain", chain, "fresh", fresh));
    if (!read_chain(launch, member_get(verdict, "checkpoint"), chain, err) ||
        !source_ask_package(launch->scope, &launch->project, "comparison", question, &comparison,
                            err))
        return error_wrap(err, "comparing the results");

    print_line("%s: %s", member_text(comparison, "outcome"), member_text(comparison, "reason"));
    if (reply_says(comparison, "outcome", "different"))
        launch->call->status = EXIT_FAILURE;
    return withdraw(launch, member_get(comparison, "withdrawal"), err);
}
