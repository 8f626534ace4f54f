#include "cli/output/print.h"
#include "cli/remote/pages.h"
#include "cli/remote/remote.h"
#include "config/members.h"

struct tally {
    bool wants_json;
    double nodes;
    size_t faults;
};

static bool print_faults(void *context, const json_t *page, struct error *err)
{
    (void)err;
    struct tally *tally = context;
    tally->nodes += member_number(page, "nodes", 0);
    size_t index;
    const json_t *fault;
    json_array_foreach (member_get(page, "items"), index, fault) {
        tally->faults++;
        if (tally->wants_json)
            print_json(fault);
        else
            print_line("%s: %s", member_text(fault, "id"), member_text(fault, "fault"));
    }
    return true;
}

static bool verify(struct invocation *call, struct error *err)
{
    struct tally tally = {.wants_json = option_flag(call, "json")};
    struct remote remote;
    if (!remote_open(call, NULL, &remote, err) ||
        !pages_visit(&remote.client, "/v1/verify", print_faults, &tally, err))
        return false;
    if (tally.faults)
        return error_set(err, ERROR_SYSTEM, "nodes checked: %.0f; faults: %zu", tally.nodes,
                         tally.faults);
    if (!tally.wants_json)
        print_line("Nodes checked: %.0f; no faults.", tally.nodes);
    return true;
}

static const struct command_option options[] = {
    {"json", NULL, "print each fault as a line of JSON", NULL},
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
