/* Invalidations: making and listing them. */
#include "cli/output/print.h"
#include "cli/output/records.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <unistd.h>

static const char *describe_reach(struct scope *scope, const json_t *preview)
{
    const char *counts = describe_amounts(scope, json_object_get(preview, "counts"));
    return counts ? counts : "nothing so far";
}

static void print_other_claims(const json_t *preview)
{
    size_t index;
    const json_t *claim;
    json_array_foreach (member_get(preview, "other_claims"), index, claim) {
        const char *kind = member_get(claim, "model") ? "model" : "node";
        print_note("it would stop %s, of the token %s, on the %s %.12s",
                   member_text(claim, "holder"), member_text(claim, "author"), kind,
                   member_text(claim, kind));
    }
}

static void print_preview(const json_t *preview)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},      {"kind", "kind", describe_value},
        {"node", "node", describe_id},  {"holder", "holder", describe_value},
        {"uri", "uri", describe_value}, {0},
    };
    SCOPE(scope);
    table_print(json_object_get(preview, "items"), columns);
    print_line("This would cover %s.", describe_reach(&scope, preview));
    print_other_claims(preview);
}

static bool confirm(struct remote *remote, const json_t *node, const char *path, struct error *err)
{
    json_t *preview;
    if (!pages_gather(&remote->client, remote->scope, path, 1, &preview, err))
        return false;
    print_note("invalidating %s %s would cover %s", member_text(node, "kind"),
               describe_id(remote->scope, json_object_get(node, "id")),
               describe_reach(remote->scope, preview));
    print_other_claims(preview);
    /* The user is about to confirm what has just been listed. */
    if (json_array_size(member_get(preview, "other_claims")) > 0)
        json_object_set_new(remote->body, "end_claims", json_true());
    return print_confirm() || error_set(err, ERROR_SYSTEM, "nothing was invalidated");
}

static bool invalidate(struct invocation *call, struct error *err)
{
    const bool is_preview = option_flag(call, "preview");
    if (!is_preview && !option_text(call, "reason"))
        return error_set(err, ERROR_INPUT, "give a --reason, or ask for a --preview");

    struct remote remote;
    if (!remote_open(call, &remote, err) ||
        !remote_call(&remote, "GET", "/v1/nodes/{}", call->operands[0], err))
        return false;
    const char *path =
        client_path(call->scope, "/v1/nodes/{}/invalidate", member_text(remote.reply, "id"));
    if (is_preview)
        return remote_list(&remote, path, err) && remote_add_names(&remote, err) &&
               remote_print(&remote, print_preview);

    const bool asks = isatty(STDIN_FILENO) && !option_flag(call, "yes");
    return (!asks || confirm(&remote, remote.reply, path, err)) &&
           remote_call(&remote, "POST", path, NULL, err) &&
           remote_print_record(&remote, invalidation_record);
}

static const struct command_option invalidate_options[] = {
    {"reason", "TEXT", "why, for those who are told of it", FIELD_TEXT},
    {"preview", NULL, "only list what it would touch"},
    {"end-claims", NULL, "go ahead even if that stops the jobs of other tokens", FIELD_TRUE,
     "end_claims"},
    {"yes", NULL, "do not ask first on a terminal"},
    JSON_OPTION,
    {0},
};

const struct command invalidate_command = {
    .name = "invalidate",
    .operands = "NODE",
    .summary = "Stop the reuse of all that was made at or below a node",
    .details = "It ends the claims there too. Nothing is deleted, and 'expid undo' takes it back.",
    .example = "expid invalidate 18fa27 --reason 'the tokenizer dropped accents'",
    .options = {invalidate_options, client_options},
    .run = invalidate,
};

static bool list_invalidations(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},
        {"node", "node", describe_id},
        {"created", "created", describe_time},
        {"undone", "undone", describe_time},
        {"reason", "reason", describe_value},
        {0},
    };
    struct remote remote;
    return remote_open(call, &remote, err) && remote_list(&remote, "/v1/invalidations", err) &&
           remote_add_names(&remote, err) && remote_print_list(&remote, columns);
}

const struct command invalidations_command = {
    .name = "invalidations",
    .summary = "List the invalidations",
    .example = "expid invalidations",
    .options = {list_options, client_options},
    .run = list_invalidations,
};
