#include "cli/launch/check.h"
#include "cli/output/records.h"
#include "config/members.h"

/* A budget that is given replaces a run's own, so the question is then about the run's model. */
static bool find_target(struct remote *remote, const char **target, struct error *err)
{
    const struct invocation *call = remote->call;
    *target = call->operands[0];
    if (!remote_call(remote, "GET", "/v1/nodes/{}", *target, err))
        return false;
    if (reply_says(remote->reply, "kind", "run") &&
        (option_text(call, "epochs") || option_text(call, "steps")))
        *target = member_text(json_object_get(remote->reply, "parents"), "model");
    return true;
}

static bool resume(struct invocation *call, struct error *err)
{
    struct remote remote;
    const char *target;
    return remote_open(call, &remote, err) && find_target(&remote, &target, err) &&
           check_remote(&remote, client_path(call->scope, "/v1/nodes/{}/next", target), err) &&
           remote_print(&remote, records_print_next);
}

static const struct command_option options[] = {
    {"epochs", "N", "the budget, in epochs", FIELD_NUMBER},
    {"steps", "N", "the budget, in steps", FIELD_NUMBER},
    LAYOUT_OPTION,
    EXACTNESS_OPTIONS,
    WAIT_OPTION,
    JSON_OPTION,
    {0},
};

const struct command resume_command = {
    .name = "resume",
    .operands = "MODEL|RUN",
    .summary = "Ask whether to start, resume or wait, or if it is done",
    .details = "Stores nothing. A run brings its own budget; a model needs one, if it has any.",
    .example = "expid resume a3a6e9 --epochs 20",
    .options = {options, client_options},
    .run = resume,
};
