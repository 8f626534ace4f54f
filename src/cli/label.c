#include "cli/records.h"
#include "cli/remote.h"

static void print_labels(const json_t *node)
{
    table_print_record(node, node_record);
    table_print_members("Fingerprints", json_object_get(node, "fingerprints"));
}

static bool label(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, NULL, &remote, err))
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
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .summary = "Attach other systems' fingerprints to a node",
    .details = "'expid search --fingerprint' then finds it.",
    .example = "expid label a3a6e9 clgen:5e2c1f0a9b",
    .options = {json_options, client_options},
    .run = label,
};
