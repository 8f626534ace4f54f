/* Removing a secret from the registry. */
#include "cli/output/print.h"
#include "cli/output/records.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>
#include <unistd.h>

/* Asks without an echo on a terminal. Otherwise it takes all the input, less a last line break. */
static struct bytes read_text(struct scope *scope)
{
    if (isatty(STDIN_FILENO)) {
        const char *typed = getpass("Text to redact: ");
        return bytes_of(typed ? typed : "");
    }
    const size_t most = MEMBER_MAX_TEXT + strlen("\r\n") + 1;
    char *text = scope_alloc(scope, most);
    size_t size = fread(text, 1, most, stdin);
    size -= size > 0 && text[size - 1] == '\n';
    size -= size > 0 && text[size - 1] == '\r';
    return (struct bytes){text, size};
}

static void print_outcome(const json_t *reply, bool is_preview)
{
    static const struct column columns[] = {
        {"table", "table", describe_value},
        {"node", "node", describe_id},
        {"pointer", "pointer", describe_value},
        {0},
    };
    SCOPE(scope);
    struct buffer rows = {.scope = &scope};
    const char *table;
    json_t *count;
    if (json_array_size(member_get(reply, "found")) > 0)
        table_print(member_get(reply, "found"), columns);
    json_object_foreach (member_get(reply, "changed"), table, count)
        buffer_format(&rows, "%s%s %.0f", rows.size ? ", " : "", table, json_number_value(count));
    print_line("Rows %s: %s.", is_preview ? "that would change" : "changed",
               rows.size ? buffer_text(&rows) : "none");
    if (member_text(reply, "marker") && !is_preview)
        print_line("The text now reads %s.", member_text(reply, "marker"));
}

static bool send_request(struct remote *remote, bool is_preview, struct error *err)
{
    json_object_set_new(remote->body, "preview", json_boolean(is_preview));
    if (!remote_call(remote, "POST", "/v1/redactions", NULL, err))
        return false;
    if (option_flag(remote->call, "json"))
        print_json(remote->reply);
    else
        print_outcome(remote->reply, is_preview);
    return true;
}

static bool redact(struct invocation *call, struct error *err)
{
    struct remote remote;
    const bool scans = option_flag(call, "scan"), is_preview = option_flag(call, "preview");
    if (!remote_open(call, &remote, err))
        return false;
    if (call->operand_count > 0)
        print_note("a command line is seen by other users and kept by the shell; leave out TEXT to "
                   "be asked");
    if (!scans || call->operand_count > 0) {
        const struct bytes text =
            call->operand_count ? bytes_of(call->operands[0]) : read_text(call->scope);
        if (json_object_set_new(remote.body, "text", json_stringn(text.data, text.size)) != 0)
            return error_set(err, ERROR_INPUT, "the text is not UTF-8");
    }

    if (scans && !is_preview && !option_flag(call, "yes")) {
        if (!send_request(&remote, true, err))
            return false;
        if (json_object_size(member_get(remote.reply, "changed")) == 0)
            return true;
        if (!isatty(STDIN_FILENO) || !print_confirm())
            return error_set(err, ERROR_SYSTEM,
                             "nothing was redacted; --yes goes ahead without asking");
    }
    return send_request(&remote, is_preview, err);
}

static const struct command_option options[] = {
    {"scan", NULL, "redact whatever today's secrets rules find", FIELD_TRUE},
    {"preview", NULL, "only say what would change"},
    {"force", NULL, "go ahead even if the text is common, or in locations", FIELD_TRUE},
    {"yes", NULL, "with --scan, do not ask first"},
    JSON_OPTION,
    {0},
};

const struct command redact_command = {
    .name = "redact",
    .operands = "[TEXT]",
    .summary = "Remove a secret from all that is stored, for good",
    .details = "Without TEXT, it asks for the text, or reads it from standard input. IDs and reuse "
               "stay as they are.",
    .example = "expid redact < leaked-key.txt",
    .options = {options, client_options},
    .run = redact,
};
