#include "cli/input/config_file.h"
#include "cli/input/grid.h"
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
        {"item", "index", describe_value},
        {"run", "ids", describe_run},
        {"budget", "budget", describe_amounts},
        {"action", "action", describe_value},
        {"checkpoint", "checkpoint", describe_id},
        {"same as", "duplicate_of", describe_value},
        {"follows", "follows", describe_value},
        {"remaining", "remaining", describe_amounts},
        {"keep", "keep", describe_keep},
        {"values", "values", describe_pairs},
        {0},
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

/* What the operands and --overrides say. */
struct sources {
    json_t *requests;      /* one for each model's config */
    const char *base_path; /* of the first */
    const char *wandb_path;
    json_t *wandb;  /* a W&B sweep file */
    json_t *others; /* its request without a model, which is the base if there is no other */
    json_t *changes;
    bool has_axes;
};

static bool take_wandb(struct sources *sources, const char *path, json_t *document,
                       struct error *err)
{
    if (sources->wandb)
        return error_set(err, ERROR_INPUT, "%s and %s are both W&B sweeps; give one at a time",
                         sources->wandb_path, path);
    sources->wandb_path = path;
    sources->wandb = document;
    return true;
}

static bool read_operand(struct remote *remote, const char *path, struct sources *sources,
                         struct error *err)
{
    json_t *request;
    if (!request_load(remote->call, path, &request, err) ||
        !submit_complete_parents(remote, request, err))
        return false;
    json_t *model = json_object_get(request, "model");
    if (!grid_is_wandb(model)) {
        sources->base_path = sources->base_path ? sources->base_path : path;
        json_array_append(sources->requests, request);
        return true;
    }
    scope_json(remote->scope, json_incref(model));
    json_object_del(request, "model");
    sources->others = request;
    return take_wandb(sources, path, model, err);
}

static bool read_sources(struct remote *remote, struct sources *sources, struct error *err)
{
    *sources = (struct sources){.requests = scope_json(remote->scope, json_array())};
    for (const char *const *operand = remote->call->operands; *operand; operand++) {
        if (grid_is_axis(*operand))
            sources->has_axes = true;
        else if (!read_operand(remote, *operand, sources, err))
            return false;
    }
    const char *path = option_text(remote->call, "overrides");
    json_t *document = NULL;
    if (path && !document_load(remote->scope, path, &document, err))
        return false;
    if (grid_is_wandb(document))
        return take_wandb(sources, path, document, err);
    sources->changes = document;
    return true;
}

static bool list_changes(struct scope *scope, const json_t *changes, json_t **overrides,
                         struct error *err)
{
    if (!member_check(changes, MEMBER_ARRAY, NULL, err))
        return false;
    *overrides = scope_json(scope, json_array());
    size_t index;
    json_t *change;
    json_array_foreach (changes, index, change) {
        if (!member_check(change, MEMBER_OBJECT, PLACE_INDEX(NULL, index), err))
            return false;
        json_array_append_new(*overrides, json_pack("{s:O}", "model", change));
    }
    return true;
}

static bool read_grid(const struct invocation *call, const struct sources *sources,
                      struct grid *grid, struct error *err)
{
    /* Only a protobuf message's schema knows its fields, and the service checks those. */
    const bool has_fields = sources->base_path && !config_file_needs_schema(sources->base_path);
    const json_t *base =
        has_fields ? json_object_get(json_array_get(sources->requests, 0), "model") : NULL;
    if (sources->wandb && !grid_add_wandb(grid, sources->wandb, base, err))
        return error_wrap(err, "%s", sources->wandb_path);
    for (const char *const *operand = call->operands; *operand; operand++)
        if (grid_is_axis(*operand) && !grid_add_axis(grid, *operand, base, err))
            return false;
    return true;
}

/* For a grid, sets `points` to the values of each item. */
static bool load(struct remote *remote, json_t **points, struct error *err)
{
    if (option_flag(remote->call, "request"))
        return load_whole(remote, err);
    struct sources sources;
    if (!read_sources(remote, &sources, err) || !submit_check_profiles(remote, err))
        return false;
    const bool is_grid = sources.has_axes || sources.wandb;
    if (!is_grid && !sources.changes) {
        json_object_set(remote->body, "requests", sources.requests);
        return true;
    }

    json_t *base = sources.base_path ? json_array_get(sources.requests, 0) : sources.others;
    if (is_grid && sources.changes)
        return error_set(err, ERROR_INPUT, "give a grid or a list of --overrides, not both");
    if (!base || json_array_size(sources.requests) > 1)
        return error_set(err, ERROR_INPUT, "%s takes one FILE as its base",
                         is_grid ? "a grid" : "--overrides");

    json_t *overrides;
    struct grid grid = {.scope = remote->scope};
    if (!is_grid && !list_changes(remote->scope, sources.changes, &overrides, err))
        return error_wrap(err, "%s", option_text(remote->call, "overrides"));
    if (is_grid && !(read_grid(remote->call, &sources, &grid, err) &&
                     grid_expand(&grid, &overrides, points, err)))
        return false;
    json_object_set(remote->body, "base", base);
    json_object_set(remote->body, "overrides", overrides);
    return true;
}

static bool sweep(struct invocation *call, struct error *err)
{
    struct remote remote;
    json_t *points = NULL;
    if (!remote_open(call, &remote, err) || !load(&remote, &points, err))
        return false;
    if (option_flag(call, "dry"))
        json_object_set_new(remote.body, "dry", json_true());
    if (!check_remote(&remote, "/v1/sweeps", err))
        return false;

    const json_t *items = json_object_get(remote.reply, "items");
    size_t index;
    json_t *point;
    json_array_foreach (points, index, point)
        json_object_set(json_array_get(items, index), "values", point);
    return remote_add_names(&remote, err) && remote_print(&remote, print_plan);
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
        "Each FILE is a model's config, and the items count from 0. Operands such as\n"
        "optim.lr=1e-3,3e-4 make a grid over one FILE, and so does a W&B grid file.\n"
        "With --request, FILE is the whole sweep: {\"base\", \"overrides\"} or {\"requests\"}.",
    .example = "expid sweep --content-id owner/data@4f1c --dry model.yaml lr=1e-3,3e-4 seed=0,1,2",
    .options = {request_options, options, client_options},
    .run = sweep,
};
