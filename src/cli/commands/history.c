#include "base/buffer.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

enum {
    DEFAULT_EVENTS = 50,
    POLL_SECONDS = 50,
};

/* Uses fixed column widths, because with --follow the later rows are not known yet. */
static void print_event(const json_t *event, bool as_json)
{
    if (as_json) {
        print_json(event);
        return;
    }
    SCOPE(scope);
    struct buffer line = {.scope = &scope};
    const char *node = describe_id(&scope, json_object_get(event, "node"));
    const char *detail = describe_pairs(&scope, json_object_get(event, "detail"));
    buffer_format(&line, "%s  %-10s  %-19s",
                  describe_time(&scope, json_object_get(event, "created")),
                  member_text(event, "author"), member_text(event, "action"));
    if (node)
        buffer_format(&line, "  %s %s", member_text(event, "kind"),
                      describe_named(&scope, node, json_object_get(event, "names")));
    if (detail)
        buffer_format(&line, "  %s", detail);
    print_line("%s", buffer_text(&line));
}

/* Prints the events after `cursor`. With --follow, goes on waiting for more until a call fails. */
static bool print_since(struct remote *remote, const char *path, const char *cursor,
                        struct error *err)
{
    const bool follows = option_flag(remote->call, "follow");
    struct buffer position = {.scope = remote->scope};
    buffer_add(&position, cursor);
    if (follows) {
        path = client_query(remote->scope, path, "wait",
                            scope_format(remote->scope, "%d", POLL_SECONDS));
        remote->client.timeout += POLL_SECONDS;
    }

    for (bool has_more = true; has_more;) {
        SCOPE(scope);
        json_t *page, *event;
        size_t index;
        if (!print_flush(err))
            return false;
        if (!client_call(&remote->client, &scope, "GET",
                         client_query(&scope, path, "cursor", buffer_text(&position)), NULL, &page,
                         err))
            return false;
        json_array_foreach (json_object_get(page, "items"), index, event)
            print_event(event, option_flag(remote->call, "json"));
        position.size = 0;
        buffer_format(&position, "%s", member_text(page, "cursor"));
        has_more = follows || member_get(page, "next");
    }
    return true;
}

static bool history(struct invocation *call, struct error *err)
{
    struct remote remote;
    size_t most = DEFAULT_EVENTS;
    const char *path = client_query(call->scope, "/v1/events", "node", call->operands[0]);
    path = client_query(call->scope, path, "name", option_text(call, "name"));
    if (option_text(call, "after") && option_text(call, "limit"))
        return error_set(err, ERROR_INPUT, "give --after or --limit, but not both");
    if (!option_count(call, "limit", &most, err) || !remote_open(call, &remote, err))
        return false;
    if (option_text(call, "after"))
        return print_since(&remote, path, option_text(call, "after"), err);

    json_t *latest;
    if (!pages_gather(&remote.client, call->scope,
                      client_query(call->scope, path, "order", "newest"), most, &latest, err))
        return false;
    const json_t *events = json_object_get(latest, "items");
    if (member_get(latest, "next"))
        print_note("these are the last %zu; --limit shows more", most);
    for (size_t i = json_array_size(events); i > 0; i--)
        print_event(json_array_get(events, i - 1), option_flag(call, "json"));
    return !option_flag(call, "follow") ||
           print_since(&remote, path, member_text(latest, "cursor"), err);
}

static const struct command_option options[] = {
    {"name", "NAME", "only the setting, moving and removing of this name"},
    {"limit", "N", "show the last N events (50)"},
    {"after", "SEQ", "show all since the event with this seq; 0 for all"},
    {"follow", NULL, "go on to show each event as it happens"},
    {"json", NULL, "print a line of JSON for each event"},
    {0},
};

const struct command history_command = {
    .name = "history",
    .operands = "[NODE]",
    .summary = "Show who did what and when, oldest first",
    .details = "The history of a model or a run includes that of its runs and checkpoints.",
    .example = "expid history a3a6e9 --follow",
    .options = {options, client_options},
    .run = history,
};
