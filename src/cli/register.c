#include "cli/holder.h"
#include "cli/records.h"
#include "cli/submit.h"

static bool register_experiment(struct invocation *call, struct error *err)
{
    static const struct field fields[] = {{"layout", FIELD_TEXT, NULL}, {0}};
    struct remote remote;
    return remote_open(call, NULL, &remote, err) &&
           submit_load(&remote, call->operands[0], &remote.body, err) &&
           fields_read(call, fields, remote.body, err) &&
           holder_add_claim(call, remote.body, err) &&
           remote_await(&remote, "POST", "/v1/experiments", err) &&
           remote_print(&remote, records_print_experiment);
}

static const struct command_option options[] = {
    LAYOUT_OPTION, WAIT_OPTION,
    JSON_OPTION,   {"claim", NULL, "claim the run if there is training to do", NULL},
    {0},
};

const struct command register_command = {
    .name = "register",
    .operands = "[FILE]",
    .max_operands = 1,
    .summary = "Register an experiment, and be told what to do next",
    .details =
        "FILE is the model's config. Without it, only the corpus and its stages are registered.",
    .example = "expid register --content-id \"$(expid hash data/)\" model.yaml",
    .options = {request_options, options, holder_options, client_options},
    .run = register_experiment,
};
