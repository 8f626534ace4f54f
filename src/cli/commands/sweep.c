#include "cli/launch/check.h"
#include "cli/output/print.h"
#include "cli/remote/submit.h"
#include "config/formats/document.h"
#include "config/members.h"

#include <stdio.h>

static const char *describe_run(struct scope *scope, const json_t *ids)
{
    return describe_id(scope, json_object_get(ids, "run"));
}

static const char *describe_keep(struct scope *scope, const json_t *keep)
{
    const char *at = describe_amounts(scope, json_object_get(keep, "at"));
    const char *less = describe_amounts(scope, json_object_get(keep, "less"));
    return at && less ? scope_format(scope, "%s less %s", at, less) : at;
}

static const char *describe_total(struct scope *scope, const json_t *amounts)
{
    const char *total = describe_amounts(scope, amounts);
    return total ? total : "nothing";
}

/* Most warnings come from the base, and would be given for every item. */
static void print_distinct_warnings(const json_t *items)
{
    SCOPE(scope);
    json_t *seen = scope_json(&scope, json_object());
    json_t *distinct = scope_json(&scope, json_array());
    size_t index, at;
    json_t *item, *warning;
    json_array_foreach (items, index, item)
        json_array_foreach (json_object_get(item, "warnings"), at, warning) {
            const char *key = describe_json(&scope, warning);
            if (!json_object_get(seen, key))
                json_array_append(distinct, warning);
            json_object_set(seen, key, warning);
        }
    print_warnings(distinct);
}

static void print_plan(const json_t *plan)
{
    static const struct column items[] = {
        {"item", "index", describe_value},         {"run", "ids", describe_run},
        {"budget", "budget", describe_amounts},    {"action", "action", describe_value},
        {"checkpoint", "checkpoint", describe_id}, {"same as", "duplicate_of", describe_value},
        {"follows", "follows", describe_value},    {"remaining", "remaining", describe_amounts},
        {"keep", "keep", describe_keep},           {0},
    };
    static const struct column stages[] = {
        {"stage", "id", describe_id},
        {"kind", "kind", describe_value},
        {"runs", "runs", describe_value},
        {"output", "output", describe_uri},
        {0},
    };
    static const struct column summary[] = {
        {"runs", "runs", describe_value},           {"duplicates", "duplicates", describe_value},
        {"done", "done", describe_value},           {"running", "running", describe_value},
        {"requested", "requested", describe_total}, {"remaining", "remaining", describe_total},
        {"saved", "saved", describe_total},         {0},
    };
    print_distinct_warnings(json_object_get(plan, "items"));
    table_print(json_object_get(plan, "items"), items);
    putchar('\n');
    table_print(json_object_get(plan, "stages"), stages);
    putchar('\n');
    table_print_record(json_object_get(plan, "summary"), summary);
}

static bool load_whole(struct remote *remote, struct error *err)
{
    const struct invocation *call = remote->call;
    bool is_alone = call->operand_count == 1 && !option_is_typed(call, "overrides");
    for (const struct command_option *option = request_options; option->name; option++)
        is_alone = is_alone && !(option->placeholder && option_is_typed(call, option->name));
    if (!is_alone)
        return error_set(err, ERROR_INPUT,
                         "with --request, one file is the whole sweep, and no option adds to it");
    return document_load(call->scope, call->operands[0], &remote->body, err);
}

static bool load_overrides(struct remote *remote, const char *path, struct error *err)
{
    json_t *base, *changes;
    if (remote->call->operand_count > 1)
        return error_set(err, ERROR_INPUT, "--overrides takes one FILE as its base");
    if (!submit_load(remote, remote->call->operands[0], &base, err) ||
        !document_load(remote->scope, path, &changes, err))
        return false;
    if (!member_check(changes, MEMBER_ARRAY, NULL, err))
        return error_wrap(err, "%s", path);

    json_t *overrides = json_array();
    json_object_set(remote->body, "base", base);
    json_object_set_new(remote->body, "overrides", overrides);
    size_t index;
    json_t *change;
    json_array_foreach (changes, index, change) {
        if (!member_check(change, MEMBER_OBJECT, PLACE_INDEX(NULL, index), err))
            return error_wrap(err, "%s", path);
        json_array_append_new(overrides, json_pack("{s:O}", "model", change));
    }
    return true;
}

static bool load_each(struct remote *remote, struct error *err)
{
    json_t *requests = json_array();
    json_object_set_new(remote->body, "requests", requests);
    for (const char *const *path = remote->call->operands; *path; path++) {
        json_t *request;
        if (!request_load(remote->call, *path, &request, err) ||
            !submit_complete_parents(remote, request, err))
            return false;
        json_array_append(requests, request);
    }
    return submit_check_profiles(remote, err);
}

static bool load(struct remote *remote, struct error *err)
{
    const char *overrides = option_text(remote->call, "overrides");
    if (option_flag(remote->call, "request"))
        return load_whole(remote, err);
    return overrides ? load_overrides(remote, overrides, err) : load_each(remote, err);
}

static bool sweep(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err) || !load(&remote, err))
        return false;
    if (option_flag(call, "dry"))
        json_object_set_new(remote.body, "dry", json_true());
    return check_remote(&remote, "/v1/sweeps", err) && remote_add_names(&remote, err) &&
           remote_print(&remote, print_plan);
}

static const struct command_option options[] = {
    {"overrides", "FILE", "a list of changes, each merged into the one FILE to make an item"},
    {"dry", NULL, "only plan, and store nothing"},
    JSON_OPTION,
    {0},
};

const struct command sweep_command = {
    .name = "sweep",
    .operands = "FILE...",
    .summary = "Register many runs, and plan how to train the least",
    .details =
        "Each FILE is a model's config, and the items count from 0. With --request, FILE is\n"
        "the whole sweep: {\"base\", \"overrides\"} or {\"requests\"}.",
    .example = "expid sweep --content-id owner/data@4f1c --dry model.yaml --overrides grid.yaml",
    .options = {request_options, options, client_options},
    .run = sweep,
};
