#include "cli/holder.h"
#include "cli/records.h"
#include "cli/remote.h"

static bool report_missing(struct invocation *call, struct error *err)
{
    static const struct field fields[] = {
        {"run", FIELD_TEXT, NULL}, {"layout", FIELD_TEXT, NULL}, {0}};
    struct remote remote;
    return remote_open(call, fields, &remote, err) && holder_add_claim(call, remote.body, err) &&
           remote_complete(&remote, remote.body, "run", err) &&
           remote_call(&remote, "POST", "/v1/checkpoints/{}/missing", call->operands[0], err) &&
           remote_print(&remote, records_print_next);
}

static const struct command_option options[] = {
    {"run", "RUN", "the run to answer for; the checkpoint's own unless given", NULL},
    LAYOUT_OPTION,
    JSON_OPTION,
    {"claim", NULL, "claim that run; to keep a claim, give its holder", NULL},
    {0},
};

const struct command missing_command = {
    .name = "missing",
    .operands = "CHECKPOINT",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Report a checkpoint gone, and get the next best",
    .example = "expid missing 77e0b4 --run 8b05c1",
    .options = {options, holder_options, client_options},
    .run = report_missing,
};
