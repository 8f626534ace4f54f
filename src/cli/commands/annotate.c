/* Tags, notes and fingerprints on a node. */
#include "cli/output/records.h"
#include "cli/remote/remote.h"

static bool annotate(struct remote *remote, struct error *err)
{
    return remote_call(remote, "PATCH", "/v1/nodes/{}", remote->call->operands[0], err) &&
           remote_print_record(remote, node_record);
}

static bool tag(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    json_t *tags = json_array();
    json_object_set_new(remote.body, option_flag(call, "remove") ? "remove_tags" : "add_tags",
                        tags);
    for (size_t i = 1; i < call->operand_count; i++)
        if (json_array_append_new(tags, json_string(call->operands[i])) != 0)
            return error_set(err, ERROR_INPUT, "a tag is not UTF-8");
    return annotate(&remote, err);
}

static const struct command_option tag_options[] = {
    {"remove", NULL, "take these tags off"}, JSON_OPTION, {0}};

const struct command tag_command = {
    .name = "tag",
    .operands = "ID TAG...",
    .summary = "Tag a node or a checkpoint",
    .example = "expid tag a3a6e9 baseline paper-v2",
    .options = {tag_options, client_options},
    .run = tag,
};

static bool note(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) &&
           fields_set_text(remote.body, "note", call->operands[1], err) && annotate(&remote, err);
}

const struct command note_command = {
    .name = "note",
    .operands = "ID TEXT",
    .summary = "Set the note on a node or a checkpoint",
    .details = "An empty TEXT removes it.",
    .example = "expid note a3a6e9 'diverges above this learning rate'",
    .options = {json_options, client_options},
    .run = note,
};

static void print_labels(const json_t *node)
{
    table_print_record(node, node_record);
    table_print_members("Fingerprints", json_object_get(node, "fingerprints"));
}

static bool label(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    for (size_t i = 1; i < call->operand_count; i++)
        if (!fields_add_fingerprint(remote.body, call->operands[i], err))
            return false;
    return remote_call(&remote, "POST", "/v1/nodes/{}/fingerprints", call->operands[0], err) &&
           remote_print(&remote, print_labels);
}

const struct command label_command = {
    .name = "label",
    .operands = "ID SCHEME:VALUE...",
    .summary = "Attach other systems' fingerprints to a node",
    .details = "'expid search --fingerprint' then finds it.",
    .example = "expid label a3a6e9 clgen:5e2c1f0a9b",
    .options = {json_options, client_options},
    .run = label,
};
