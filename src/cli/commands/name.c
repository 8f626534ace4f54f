/* Names, which stand for IDs. */
#include "cli/remote/remote.h"

static const struct column record[] = {
    {"name", "name", describe_value},      {"id", "id", describe_value},
    {"kind", "kind", describe_value},      {"author", "author", describe_value},
    {"updated", "updated", describe_time}, {0},
};

static bool set(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) &&
           fields_set_text(remote.body, "id", call->operands[1], err) &&
           remote_complete(&remote, remote.body, "expect", err) &&
           remote_call(&remote, "PUT", "/v1/names/{}", call->operands[0], err) &&
           remote_print_record(&remote, record);
}

static const struct command_option set_options[] = {
    {"expect", "ID", "move it only if it stands for this now", FIELD_TEXT}, JSON_OPTION, {0}};

const struct command name_set_command = {
    .name = "name set",
    .operands = "NAME ID",
    .summary = "Name a node or a checkpoint, or move a name",
    .details = "'expid history --name NAME' shows where it has been.",
    .example = "expid name set summarizer@prod 77e0b4 --expect 3e0b51",
    .options = {set_options, client_options},
    .run = set,
};

static bool remove_name(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) &&
           remote_call(&remote, "DELETE", "/v1/names/{}", call->operands[0], err) &&
           remote_print_record(&remote, record);
}

const struct command name_remove_command = {
    .name = "name remove",
    .operands = "NAME",
    .summary = "Remove a name, and show what it stood for",
    .example = "expid name remove summarizer@staging",
    .options = {json_options, client_options},
    .run = remove_name,
};

static bool list(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"name", "name", describe_value},      {"id", "id", describe_id},
        {"kind", "kind", describe_value},      {"author", "author", describe_value},
        {"updated", "updated", describe_time}, {0},
    };
    const char *path = client_query(call->scope, "/v1/names", "prefix", call->operands[0]);
    struct remote remote;
    return remote_open(call, &remote, err) && remote_list(&remote, path, err) &&
           remote_print_list(&remote, columns);
}

const struct command name_list_command = {
    .name = "name list",
    .operands = "[PREFIX]",
    .summary = "List the names, or those that begin so",
    .example = "expid name list summarizer@",
    .options = {list_options, client_options},
    .run = list,
};
