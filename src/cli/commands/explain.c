#include "cli/launch/check.h"
#include "cli/output/print.h"
#include "cli/output/records.h"
#include "cli/remote/submit.h"
#include "config/members.h"

#include <stdio.h>

static void print_steps(const json_t *steps)
{
    static const struct column columns[] = {
        {"rule", "rule", describe_value},
        {"field", "pointer", describe_value},
        {"change", NULL, describe_change},
        {0},
    };
    puts(json_array_size(steps) ? "\nWhat the rules did:" : "\nNo rule changed anything.");
    table_print(steps, columns);
}

static void print_schedule(const json_t *schedule)
{
    static const struct column columns[] = {
        {"keep", "keep", describe_value},
        {"tail", "tail", describe_amounts},
        {"decided by", "pointer", describe_value},
        {"reason", "reason", describe_value},
        {0},
    };
    if (schedule)
        puts("\nReuse across budgets, up to keep * budget - tail:");
    table_print_record(schedule, columns);
}

static void print_nearest(const json_t *nearest)
{
    size_t index;
    const json_t *model;
    json_array_foreach (nearest, index, model) {
        putchar('\n');
        print_line("Stored model %.12s differs in:", member_text(model, "id"));
        table_print(json_object_get(model, "changes"), change_columns);
    }
}

static void print_explanation(const json_t *reply)
{
    records_print_experiment(reply);
    table_print_field("miss", member_text(reply, "miss"));
    table_print_members("What was hashed", json_object_get(reply, "hashed"));
    print_steps(json_object_get(reply, "steps"));
    print_schedule(member_get(reply, "schedule"));
    table_print_members("Facets", json_object_get(reply, "facets"));
    print_nearest(json_object_get(reply, "nearest"));
}

static bool explain(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) &&
           submit_load(&remote, call->operands[0], &remote.body, err) &&
           check_remote(&remote, "/v1/explain", err) && remote_print(&remote, print_explanation);
}

const struct command explain_command = {
    .name = "explain",
    .operands = "[FILE]",
    .summary = "Show how a config gets its IDs, and why it was a miss",
    .details = "Takes what 'expid register' takes, and stores nothing.",
    .example = "expid explain --profile transformers --content-id owner/data@4f1c args.json",
    .options = {request_options, json_options, client_options},
    .run = explain,
};
