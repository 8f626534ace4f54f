#include "base/progress.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdlib.h>

enum {
    SNAPSHOT_SECONDS = 600
};

static bool write_pages(struct remote *remote, const char *node, struct error *err)
{
    struct progress *progress = progress_start(remote->scope, "Exporting");
    struct client *client = &remote->client;
    const double timeout = client->timeout;
    if (!option_text(remote->call, "timeout"))
        client->timeout = SNAPSHOT_SECONDS;

    struct buffer path = {.scope = remote->scope};
    buffer_add(&path, client_query(remote->scope, "/v1/export", "node", node));
    for (bool is_first = true; path.size; is_first = false) {
        SCOPE(scope);
        struct bytes page;
        if (!client_download(client, &scope, buffer_text(&path), &page, err))
            return false;
        const char *size = client_header(client, &scope, "X-Export-Size");
        const char *cursor = client_header(client, &scope, "X-Next-Cursor");
        if (is_first && !size)
            return error_set(err, ERROR_SYSTEM, "the service answered, but not as expid does");
        print_verbatim(page);
        if (!print_flush(err))
            return false;

        progress_expect(progress, size ? strtoull(size, NULL, 10) : 0);
        progress_advance(progress, page.size);
        client->timeout = timeout;
        path.size = 0;
        if (cursor)
            buffer_add(&path, client_query(&scope, "/v1/export", "cursor", cursor));
    }
    return true;
}

static bool write_events(struct remote *remote, const char *node, struct error *err)
{
    const char *path = client_path(remote->scope, "/v1/nodes/{}/openlineage", node);
    for (struct pages pages = pages_open(&remote->client, remote->scope, path); !pages.is_over;) {
        SCOPE(scope);
        json_t *page, *event;
        size_t index;
        if (!pages_next(&pages, &scope, SIZE_MAX, &page, err))
            return false;
        json_array_foreach (member_get(page, "items"), index, event)
            print_json(event);
        if (!print_flush(err))
            return false;
    }
    return true;
}

static bool export(struct invocation *call, struct error *err)
{
    const char *node = call->operands[0];
    const bool wants_events = option_flag(call, "openlineage");
    if (wants_events && !node)
        return error_set(err, ERROR_INPUT, "--openlineage needs a node, whose lineage it gives");

    struct remote remote;
    return remote_open(call, &remote, err) &&
           (wants_events ? write_events : write_pages)(&remote, node, err);
}

static const struct command_option options[] = {
    {"openlineage", NULL, "print the lineage as OpenLineage run events instead"},
    {0},
};

const struct command export_command = {
    .name = "export",
    .operands = "[NODE]",
    .summary = "Print the registry, or one lineage, as JSON Lines",
    .details = "The copy is of one moment, and holds no tokens. A node's lineage is all that lies\n"
               "below it, and all that this was made from.",
    .example = "expid export >registry.jsonl\n"
               "  expid export summarizer@prod | expid import --url https://expid.example -",
    .options = {options, client_options},
    .run = export,
};
