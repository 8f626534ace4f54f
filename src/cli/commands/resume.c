#include "cli/output/records.h"
#include "cli/remote/remote.h"
#include "config/members.h"

static bool resume(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err) ||
        !remote_call(&remote, "GET", "/v1/nodes/{}", call->operands[0], err))
        return false;

    const char *model = call->operands[0];
    if (reply_says(remote.reply, "kind", "run")) {
        model = member_text(json_object_get(remote.reply, "parents"), "model");
        if (!option_text(call, "epochs") && !option_text(call, "steps"))
            json_object_update(remote.body, json_object_get(remote.reply, "config"));
    }
    const char *path = client_path(call->scope, "/v1/models/{}/resume", model);
    return remote_await(&remote, "GET", remote_with_query(&remote, path), err) &&
           remote_print(&remote, records_print_next);
}

static const struct command_option options[] = {
    {"epochs", "N", "the budget, in epochs", FIELD_NUMBER},
    {"steps", "N", "the budget, in steps", FIELD_NUMBER},
    LAYOUT_OPTION,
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
