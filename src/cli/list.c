#include "cli/remote.h"

/* A column is told only of its own row, so each node is given its label first. */
static void label_nodes(const json_t *nodes)
{
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        SCOPE(scope);
        json_object_set_new(node, "label", json_string(describe_node(&scope, node, nodes)));
    }
}

static bool list(struct invocation *call, struct error *err)
{
    static const struct field fields[] = {{"kind", FIELD_TEXT, NULL},
                                          {"facet", FIELD_TEXT, NULL},
                                          {"fingerprint", FIELD_TEXT, NULL},
                                          {0}};
    static const struct column columns[] = {
        {"id", "id", describe_id},           {"names", "names", describe_words},
        {"kind", "kind", describe_value},    {"created", "created", describe_time},
        {"config", "label", describe_value}, {0},
    };
    struct remote remote;
    if (!remote_open(call, fields, &remote, err) ||
        !remote_list(&remote, remote_with_query(&remote, "/v1/nodes"), err))
        return false;
    if (!option_flag(call, "json"))
        label_nodes(json_object_get(remote.reply, "items"));
    return remote_print_list(&remote, columns);
}

static const struct command_option options[] = {
    {"kind", "KIND", "only this kind: corpus, model, run, ...", NULL},
    {"facet", "HASH", "only models with this facet, as 'expid show' gives it", NULL},
    {"fingerprint", "SCHEME:VALUE", "only nodes that another system names so", NULL},
    {0},
};

const struct command list_command = {
    .name = "list",
    .summary = "List nodes, oldest first",
    .example = "expid list --kind model --limit 20",
    .options = {options, list_options, client_options},
    .run = list,
};
