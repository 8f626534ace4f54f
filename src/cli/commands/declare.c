/* Correcting what a model's checkpoints say about the budget. */
#include "cli/remote/remote.h"

static bool declare(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"corrected", "count", describe_value}, {"of other tokens", "others", describe_some}, {0}};
    const bool is_free = option_flag(call, "budget-free");
    const bool is_unstated = option_flag(call, "unstated");
    if (is_free + is_unstated + option_flag(call, "uses-budget") != 1)
        return error_set(err, ERROR_INPUT,
                         "give just one of --budget-free, --uses-budget and --unstated");

    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    json_object_set_new(remote.body, "budget_free",
                        is_unstated ? json_null() : json_boolean(is_free));
    return remote_call(&remote, "PATCH", "/v1/models/{}/checkpoints", call->operands[0], err) &&
           remote_print_record(&remote, columns);
}

static const struct command_option declare_options[] = {
    {"budget-free", NULL, "it did not: they serve other budgets too"},
    {"uses-budget", NULL, "it did: each serves only its own budget"},
    {"unstated", NULL, "let the profile's schedule rules decide"},
    JSON_OPTION,
    {0},
};

const struct command declare_command = {
    .name = "declare",
    .operands = "MODEL",
    .summary = "Say whether the budget affected a model's checkpoints",
    .details = "It corrects all of them, and takes effect on all that was resumed from them.",
    .example = "expid declare a3a6e9 --budget-free",
    .options = {declare_options, client_options},
    .run = declare,
};
