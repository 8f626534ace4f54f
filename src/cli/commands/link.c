#include "cli/journal/inside.h"
#include "cli/output/print.h"

static bool link_tracker(struct invocation *call, struct error *err)
{
    struct remote remote;
    const char *claim = option_text(call, "claim");
    json_t *tracker = scope_json(call->scope, json_object());
    if (!claim)
        return error_set(err, ERROR_INPUT, "give --claim, or run this under 'expid run'");
    if (!inside_open(call, &remote, err) ||
        !fields_set_text(tracker, "url", call->operands[0], err))
        return false;
    json_object_set_new(remote.body, "trackers", json_pack("[O]", tracker));

    /* A link is not worth holding up or failing the job for. */
    struct journal journal;
    const bool is_inside = inside_find_journal(call->scope, claim, &journal);
    if (is_inside)
        remote.client = client_for_one_try(&remote.client, JOURNAL_PATIENCE);
    if (remote_call(&remote, "POST", "/v1/claims/{}/provenance", claim, err))
        return true;
    if (!is_inside || !(journal_is_outage(err) || client_is_offline(&remote.client)))
        return false;
    print_note("the link is not recorded: %s", err->message);
    return true;
}

static const struct command_option options[] = {
    {"claim", "ID", "the attempt, which must not have ended", .variable = "EXPID_CLAIM"}, {0}};

const struct command link_command = {
    .name = "link",
    .operands = "URL",
    .summary = "Link an attempt to its run in a tracker, such as MLflow or W&B",
    .details = "For a job under 'expid run'. The Python client links the active run by itself.",
    .example = "expid link https://wandb.ai/lab/summarizer/runs/3x9k2m1a",
    .options = {options, client_options},
    .run = link_tracker,
};
