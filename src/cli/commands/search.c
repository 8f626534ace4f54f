#include "api/formats/dot.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>

enum {
    TABLE_ROWS = 100
};

static const char *describe_metrics(struct scope *scope, const json_t *checkpoint)
{
    return describe_pairs(scope, json_object_get(checkpoint, "metrics"));
}

/* A node's label depends on the other nodes, but a column sees only its own row. So the labels are
 * computed first. */
static void label_nodes(const json_t *nodes)
{
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        SCOPE(scope);
        json_object_set_new(node, "label", json_string(describe_node(&scope, node, nodes)));
    }
}

static const char *path_of(const struct remote *remote)
{
    const struct invocation *call = remote->call;
    const char *path = remote_with_query(remote, "/v1/nodes");
    for (size_t i = 0; i < call->operand_count; i++)
        path = client_query(call->scope, path, "where", call->operands[i]);
    for (size_t i = 0; option_nth(call, "tag", i); i++)
        path = client_query(call->scope, path, "tag", option_nth(call, "tag", i));
    return client_query(call->scope, path, "order", option_flag(call, "newest") ? "newest" : NULL);
}

static bool print_count(struct remote *remote, struct error *err)
{
    const char *path = client_query(remote->scope, path_of(remote), "count", "true");
    if (!remote_call(remote, "GET", client_query(remote->scope, path, "limit", "1"), NULL, err))
        return false;
    print_line("%.0f", member_number(remote->reply, "total", 0));
    return true;
}

static bool search(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},
        {"names", "names", describe_words},
        {"kind", "kind", describe_value},
        {"model", "model", describe_id},
        {"state", "state", describe_value},
        {"created", "created", describe_time},
        {"tags", "tags", describe_words},
        {"config", "label", describe_value},
        {"metrics", "checkpoint", describe_metrics},
        {0},
    };
    const int formats = option_flag(call, "json") + option_flag(call, "csv") +
                        option_flag(call, "dot") + option_flag(call, "count");
    if (formats > 1)
        return error_set(err, ERROR_INPUT, "give only one of --json, --csv, --dot and --count");

    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    if (option_flag(call, "count"))
        return print_count(&remote, err);
    remote.most = formats ? SIZE_MAX : TABLE_ROWS;
    if (!remote_list(&remote, path_of(&remote), err))
        return false;
    if (option_flag(call, "dot")) {
        fputs(dot_of(call->scope, json_object_get(remote.reply, "items"), NULL), stdout);
        return true;
    }
    if (!formats)
        label_nodes(json_object_get(remote.reply, "items"));
    return remote_print_list(&remote, columns);
}

static const struct command_option filters[] = {
    {"kind", "KIND", "only this kind: corpus, model, run, checkpoint, ...", FIELD_TEXT},
    {"under", "ID", "only what was made from this node", FIELD_TEXT},
    {"profile", "NAME", "only what this profile's rules made", FIELD_TEXT},
    {"tag", "TAG", "only nodes with this tag; may be repeated"},
    {"author", "NAME", "only what this token made", FIELD_TEXT},
    {"since", "TIME", "only from this date, in UTC, or RFC 3339 time on", FIELD_TEXT},
    {"until", "TIME", "only before it", FIELD_TEXT},
    {"state", "STATE", "only runs or checkpoints that are running, done, failed, ...", FIELD_TEXT},
    {"facet", "HASH", "only models with this facet, as 'expid show' gives it", FIELD_TEXT},
    {"fingerprint", "SCHEME:VALUE", "only nodes that another system names so", FIELD_TEXT},
    {0},
};

static const struct command_option outputs[] = {
    {"sort", "[-]metrics.NAME", "checkpoints by a metric, lowest or with - highest first",
     FIELD_TEXT},
    {"newest", NULL, "the latest first"},
    {"limit", "N", "no more than the first N; a table has 100 unless told"},
    {"count", NULL, "print only how many there are"},
    CSV_OPTION,
    {"dot", NULL, "print a graph for Graphviz"},
    JSON_OPTION,
    {0},
};

const struct command search_command = {
    .name = "search",
    .operands = "[CONDITION...]",
    .summary = "Find models, runs, checkpoints and other nodes",
    .details =
        "A CONDITION is a field, one of = != < <= > >=, and a value. Quote it from the shell.\n"
        "A field is a dotted path into the config, or begins with corpus., budget. or metrics.",
    .example = "expid search 'training.lr<1e-3' corpus.tokenizer=char",
    .options = {filters, outputs, client_options},
    .run = search,
};
