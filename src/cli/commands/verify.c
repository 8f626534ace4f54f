#include "base/thread.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>

/* The server and PostgreSQL take turns on a page, so it takes two pages to keep both at work. */
enum {
    PARTS = 2
};

/* A part of the registry, which one thread checks. */
struct part {
    struct client client;
    const char *path;
    bool as_json;
    pthread_t thread;

    double nodes;
    size_t faults;
    bool has_failed;
    struct error err;
};

static void print_faults(const json_t *faults, bool as_json)
{
    size_t index;
    const json_t *fault;
    flockfile(stdout);
    json_array_foreach (faults, index, fault)
        if (as_json)
            print_json(fault);
        else
            print_line("%s: %s", member_text(fault, "id"), member_text(fault, "fault"));
    funlockfile(stdout);
}

static void *check_part(void *context)
{
    SCOPE(scope);
    struct part *part = context;
    for (struct pages pages = pages_open(&part->client, &scope, part->path); !pages.is_over;) {
        SCOPE(scratch);
        json_t *page;
        if ((part->has_failed = !pages_next(&pages, &scratch, 0, &page, &part->err)))
            break;
        print_faults(member_get(page, "items"), part->as_json);
        part->nodes += member_number(page, "nodes", 0);
        part->faults += json_array_size(member_get(page, "items"));
    }
    return NULL;
}

static bool verify(struct invocation *call, struct error *err)
{
    struct part parts[PARTS];
    for (int i = 0; i < PARTS; i++) {
        parts[i] = (struct part){
            .path = scope_format(call->scope, "/v1/verify?parts=%d&part=%d", PARTS, i),
            .as_json = option_flag(call, "json")};
        if (!client_open(call, &parts[i].client, err))
            return false;
    }
    for (struct part *part = parts; part < parts + PARTS; part++)
        part->thread = thread_start(check_part, part);
    for (struct part *part = parts; part < parts + PARTS; part++)
        pthread_join(part->thread, NULL);

    double nodes = 0;
    size_t faults = 0;
    for (const struct part *part = parts; part < parts + PARTS; part++) {
        if (part->has_failed) {
            *err = part->err;
            return false;
        }
        nodes += part->nodes;
        faults += part->faults;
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
