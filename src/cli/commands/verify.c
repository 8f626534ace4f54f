#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

static void print_faults(const json_t *faults, bool as_json)
{
    size_t index;
    const json_t *fault;
    json_array_foreach (faults, index, fault)
        if (as_json)
            print_json(fault);
        else
            print_line("%s: %s", member_text(fault, "id"), member_text(fault, "fault"));
}

static bool verify(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;

    double nodes = 0;
    size_t faults = 0;
    for (struct pages pages = pages_open(&remote.client, call->scope, "/v1/verify");
         !pages.is_over;) {
        SCOPE(scope);
        json_t *page;
        if (!pages_next(&pages, &scope, 0, &page, err))
            return false;
        print_faults(member_get(page, "items"), option_flag(call, "json"));
        nodes += member_number(page, "nodes", 0);
        faults += json_array_size(member_get(page, "items"));
    }
    if (faults)
        return error_set(err, ERROR_SYSTEM, "nodes checked: %.0f; faults: %zu", nodes, faults);
    if (!option_flag(call, "json"))
        print_line("Nodes checked: %.0f; no faults.", nodes);
    return true;
}

static const struct command_option options[] = {
    {"json", NULL, "print each fault as a line of JSON"},
    {0},
};

const struct command verify_command = {
    .name = "verify",
    .summary = "Rehash what is stored, and check its structure",
    .details =
        "Prints the ID of whatever is at fault, and then exits with 1. Others may go on writing.",
    .example = "expid verify",
    .options = {options, client_options},
    .run = verify,
};
