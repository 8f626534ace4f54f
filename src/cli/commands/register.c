#include "cli/input/holder.h"
#include "cli/launch/check.h"
#include "cli/output/records.h"
#include "cli/remote/submit.h"
#include "config/members.h"

#include <stdio.h>

/* What else the file holds, such as the sampler of a CLgen instance. */
static bool register_nodes(struct remote *remote, const json_t *requests, struct error *err)
{
    for (size_t i = 0; i < json_array_size(requests); i++) {
        remote->body = json_array_get(requests, i);
        if (!remote_call(remote, "POST", "/v1/nodes", NULL, err))
            return false;
        if (!option_flag(remote->call, "json"))
            printf("\nAlso registered: %s %s\n", member_text(remote->reply, "kind"),
                   member_text(remote->reply, "id"));
    }
    return true;
}

/*
 * A claim that is taken with `inputs` promises to report the inputs of its results, which nobody
 * will do for a job that is run by hand. So a claim is asked for separately, and without them.
 */
static bool ask(struct remote *remote, struct error *err)
{
    if (!check_remote(remote, "/v1/experiments", err))
        return false;
    const json_t *next = member_get(remote->reply, "next");
    if (!option_flag(remote->call, "claim") || reply_says(next, "action", "done"))
        return true;
    json_object_del(remote->body, "inputs");
    json_object_del(remote->body, "wait");
    return holder_add_claim(remote->call, remote->body, err) &&
           remote_call(remote, "POST", "/v1/experiments", NULL, err);
}

static bool register_experiment(struct invocation *call, struct error *err)
{
    struct remote remote;
    json_t *request, *companions;
    if (!remote_open(call, &remote, err) ||
        !submit_load(&remote, call->operands[0], &request, err) ||
        !request_companions(call, call->operands[0], request, &companions, err))
        return false;
    json_object_update_missing(remote.body, request);
    return ask(&remote, err) && remote_print(&remote, records_print_experiment) &&
           register_nodes(&remote, companions, err);
}

static const struct command_option options[] = {
    LAYOUT_OPTION,
    EXACTNESS_OPTIONS,
    WAIT_OPTION,
    JSON_OPTION,
    {"claim", NULL, "claim the run if there is training to do"},
    {0},
};

const struct command register_command = {
    .name = "register",
    .operands = "[FILE]",
    .summary = "Register an experiment, and be told what to do next",
    .details =
        "FILE is the model's config. Without it, only the corpus and its stages are registered.",
    .example = "expid register --content-id \"$(expid hash data/)\" model.yaml",
    .options = {request_options, options, holder_options, client_options},
    .run = register_experiment,
};
