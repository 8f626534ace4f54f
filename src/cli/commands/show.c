#include "cli/output/print.h"
#include "cli/output/records.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>

static void print_links(const json_t *node)
{
    table_print_members("Parents", json_object_get(node, "parents"));
    table_print_members("Facets", json_object_get(node, "facets"));
    table_print_members("Fingerprints", json_object_get(node, "fingerprints"));
    if (member_get(node, "invalidation")) {
        puts("\nInvalidated:");
        table_print_record(member_get(node, "invalidation"), invalidation_record);
    }
}

static void print_node(const json_t *node)
{
    SCOPE(scope);
    if (json_object_get(node, "uri")) {
        table_print_field("kind", "checkpoint");
        table_print_record(node, result_record);
    } else {
        table_print_record(node, node_record);
        table_print_members("Config", describe_leaves(&scope, json_object_get(node, "config")));
        table_print_members("Taken out by the rules", json_object_get(node, "taken"));
    }
    print_links(node);
}

static bool show_preimage(struct remote *remote, const char *id, struct error *err)
{
    const char *path = client_path(remote->scope, "/v1/nodes/{}/preimage", id);
    struct bytes preimage;
    if (!client_download(&remote->client, remote->scope, path, &preimage, err))
        return false;
    print_verbatim(preimage);
    return true;
}

/* A checkpoint is both a node and a result, so both are fetched and shown together. */
static bool show_node(struct remote *remote, struct error *err)
{
    json_t *node = remote->reply;
    if (reply_says(remote->reply, "kind", "checkpoint")) {
        if (!remote_call(remote, "GET", "/v1/checkpoints/{}", member_text(node, "id"), err))
            return false;
        json_object_update_missing(remote->reply, node);
    }
    return remote_print(remote, print_node);
}

static bool show(struct invocation *call, struct error *err)
{
    struct remote remote;
    const char *id = call->operands[0];
    if (!remote_open(call, &remote, err))
        return false;
    if (option_flag(call, "preimage"))
        return show_preimage(&remote, id, err);

    if (remote_call(&remote, "GET", "/v1/nodes/{}", id, err))
        return show_node(&remote, err);
    if (err->code == ERROR_NOT_FOUND && remote_call(&remote, "GET", "/v1/outputs/{}", id, err))
        return remote_print_record(&remote, result_record);
    if (err->code == ERROR_NOT_FOUND && remote_call(&remote, "GET", "/v1/claims/{}", id, err))
        return remote_print_record(&remote, claim_record);
    return err->code == ERROR_NOT_FOUND &&
           error_set(err, ERROR_NOT_FOUND,
                     "no node, output or claim goes by '%s'; a prefix needs 4 digits or more", id);
}

static const struct command_option options[] = {
    {"preimage", NULL, "print the bytes whose SHA-256 is the node's ID"}, JSON_OPTION, {0}};

const struct command show_command = {
    .name = "show",
    .operands = "ID",
    .summary = "Show a node, a checkpoint, an output or a claim",
    .example = "expid show a3a6e9",
    .options = {options, client_options},
    .run = show,
};
