#include "cli/commands/search.h"

#include "api/formats/dot.h"
#include "cli/output/print.h"
#include "config/members.h"

#include <stdio.h>

static const char *describe_metrics(struct scope *scope, const json_t *node)
{
    const json_t *checkpoint = json_object_get(node, "checkpoint");
    const json_t *record = checkpoint ? checkpoint : json_object_get(node, "output");
    return describe_pairs(scope, json_object_get(record, "metrics"));
}

/* A node's label depends on the other nodes, but a column sees only its own row. So the labels are
 * computed first. */
static void label_nodes(const json_t *nodes)
{
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node)
        json_object_set(node, "config", json_object_get(node, "with_defaults"));
    json_array_foreach (nodes, index, node) {
        SCOPE(scope);
        json_object_set_new(node, "label", json_string(describe_node(&scope, node, nodes)));
    }
}

const char *search_add_repeated(const struct invocation *call, const char *path, const char *option,
                                const char *parameter)
{
    for (size_t i = 0; option_nth(call, option, i); i++)
        path = client_query(call->scope, path, parameter, option_nth(call, option, i));
    return path;
}

const char *search_path(const struct remote *remote, const char *path)
{
    const struct invocation *call = remote->call;
    path = remote_with_query(remote, path);
    for (size_t i = 0; i < call->operand_count; i++)
        path = client_query(call->scope, path, "where", call->operands[i]);
    return search_add_repeated(call, path, "tag", "tag");
}

void search_print_hints(const json_t *reply)
{
    size_t index;
    json_t *hint;
    json_array_foreach (json_object_get(reply, "hints"), index, hint) {
        SCOPE(scope);
        const char *suggestions = describe_words(&scope, json_object_get(hint, "suggestions"));
        print_note("%s: %s%s%s", member_text(hint, "condition"), member_text(hint, "message"),
                   suggestions ? "; try " : "", suggestions ? suggestions : "");
    }
}

static const char *path_of(const struct remote *remote)
{
    return client_query(remote->scope, search_path(remote, "/v1/nodes"), "order",
                        option_flag(remote->call, "newest") ? "newest" : NULL);
}

static bool print_count(struct remote *remote, struct error *err)
{
    const char *path = client_query(remote->scope, path_of(remote), "count", "true");
    if (!remote_call(remote, "GET", client_query(remote->scope, path, "limit", "1"), NULL, err))
        return false;
    search_print_hints(remote->reply);
    print_line("%.0f", member_number(remote->reply, "total", 0));
    return true;
}

static bool search(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},           {"names", "names", describe_words},
        {"kind", "kind", describe_value},    {"model", "model", describe_id},
        {"state", "state", describe_value},  {"created", "created", describe_time},
        {"tags", "tags", describe_words},    {"config", "label", describe_value},
        {"metrics", NULL, describe_metrics}, {0},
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
    remote.most = formats ? SIZE_MAX : SEARCH_TABLE_ROWS;
    if (!remote_list(
            &remote,
            client_query(call->scope, path_of(&remote), "defaults", formats ? NULL : "true"), err))
        return false;
    search_print_hints(remote.reply);
    if (option_flag(call, "dot")) {
        fputs(dot_of(call->scope, json_object_get(remote.reply, "items"), NULL), stdout);
        return true;
    }
    if (!formats)
        label_nodes(json_object_get(remote.reply, "items"));
    return remote_print_list(&remote, columns);
}

static const struct command_option kinds[] = {
    {"kind", "KIND", "only this kind: corpus, model, run, checkpoint, ...", FIELD_TEXT},
    {0},
};

const struct command_option search_filters[] = {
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
    {"sort", "[-]metrics.NAME", "by a metric, lowest or with - highest first", FIELD_TEXT},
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
        "A field is a dotted path into the config, or begins with corpus., budget. or metrics.\n"
        "Its end is enough, if no other field ends so.",
    .example = "expid search 'training.lr<1e-3' corpus.tokenizer=char",
    .options = {kinds, search_filters, outputs, client_options},
    .run = search,
};
