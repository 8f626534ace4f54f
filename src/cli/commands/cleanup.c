/* The clean-up plan, and confirming what was deleted. */
#include "base/digest.h"
#include "cli/launch/location.h"
#include "cli/output/print.h"
#include "cli/remote/pages.h"
#include "cli/remote/remote.h"
#include "config/members.h"
#include "config/tree.h"
#include "reuse/location.h"
#include "reuse/retention.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

static size_t without_last_slashes(const char *uri)
{
    size_t size = strlen(uri);
    while (size && uri[size - 1] == '/')
        size--;
    return size;
}

/* Whether `uri` lies strictly below `directory`, with no step that could lead elsewhere. */
static bool lies_within(const char *uri, const char *directory)
{
    const size_t size = without_last_slashes(directory);
    if (strncmp(uri, directory, size) != 0 || uri[size] != '/')
        return false;

    bool is_below = false;
    for (const char *rest = uri + size; *rest;) {
        const struct bytes step = {rest + 1, strcspn(rest + 1, "/")};
        if (bytes_are(step, ".."))
            return false;
        is_below = is_below || (step.size && !bytes_are(step, "."));
        rest = step.data + step.size;
    }
    return is_below;
}

/* Fetches the plan, and gives each copy an item of its own. */
static bool fetch_plan(struct remote *remote, const char *under, struct error *err)
{
    struct pages pages = pages_open(&remote->client, remote->scope,
                                    client_query(remote->scope, "/v1/cleanup", "under", under));
    pages.longest = CLEANUP_MAX_LIMIT;
    if (!pages_gather_from(pages, remote->scope, SIZE_MAX, &remote->reply, err))
        return false;
    json_t *items = json_array(), *item, *copy;
    size_t index, nth;
    json_array_foreach (json_object_get(remote->reply, "items"), index, item) {
        json_array_append(items, item);
        json_array_foreach (json_object_get(item, "copies"), nth, copy) {
            json_t *twin = json_copy(item);
            json_object_set(twin, "uri", copy);
            json_array_append_new(items, twin);
        }
    }
    json_object_set_new(remote->reply, "items", items);
    return true;
}

/* Leaves only these items in the plan, and takes them over. */
static void narrow_plan(json_t *plan, json_t *kept)
{
    double bytes = 0;
    json_int_t unsized = 0;
    size_t index;
    json_t *item;
    json_array_foreach (kept, index, item) {
        bytes += member_number(item, "bytes", 0);
        unsized += !member_get(item, "bytes");
    }
    json_object_update_new(plan, json_pack("{s:I, s:f, s:I, s:o}", "count",
                                           (json_int_t)json_array_size(kept), "bytes", bytes,
                                           "unsized", unsized, "items", kept));
}

static void keep_within(json_t *plan, const char *directory)
{
    json_t *kept = json_array(), *item;
    size_t index;
    json_array_foreach (json_object_get(plan, "items"), index, item)
        if (lies_within(member_text(item, "uri"), directory))
            json_array_append(kept, item);
    narrow_plan(plan, kept);
}

/*
 * Adds the IDs of a model's checkpoints to `judged`. One is true there if what supersedes it may
 * be gone: a checkpoint that stays, and lies no earlier, cannot be read on this machine.
 */
static void judge_model(const json_t *checkpoints, const json_t *listed, json_t *judged)
{
    double epoch = -1, step = -1;
    const char *example = NULL;
    size_t index;
    json_t *it;
    json_array_foreach (checkpoints, index, it) {
        if (member_bool(it, "missing", false) || member_bool(it, "invalid", false) ||
            json_object_get(listed, member_text(it, "id")) || location_choose(it, NULL, NULL))
            continue;
        epoch = fmax(epoch, member_number(it, "epoch", INFINITY));
        step = fmax(step, member_number(it, "step", INFINITY));
        example = member_text(it, "id");
    }

    bool is_any_spared = false;
    json_array_foreach (checkpoints, index, it) {
        const bool is_spared =
            member_number(it, "epoch", 0) <= epoch && member_number(it, "step", 0) <= step;
        json_object_set(judged, member_text(it, "id"), json_boolean(is_spared));
        is_any_spared |= is_spared && json_object_get(listed, member_text(it, "id"));
    }
    if (is_any_spared)
        print_note("the checkpoint %.12s cannot be read here, so earlier ones stay; if it is gone, "
                   "say so with 'expid correct %.12s --missing'",
                   example, example);
}

static bool judge_model_of(struct remote *remote, const char *checkpoint, const json_t *listed,
                           json_t *judged, struct error *err)
{
    SCOPE(scope);
    json_t *record, *all;
    if (!client_call(&remote->client, &scope, "GET",
                     client_path(&scope, "/v1/checkpoints/{}", checkpoint), NULL, &record, err) ||
        !pages_gather(
            &remote->client, &scope,
            client_path(&scope, "/v1/models/{}/checkpoints", member_text(record, "model")),
            remote->most, &all, err))
        return false;
    judge_model(member_get(all, "items"), listed, judged);
    return true;
}

/*
 * The service does not know what has been purged, so it may list the last checkpoint that is left.
 * This takes such a one out of the plan, with whatever lies inside it or around it.
 */
static bool spare_last_usable(struct remote *remote, struct error *err)
{
    SCOPE(scope);
    json_t *items = json_object_get(remote->reply, "items"), *item;
    json_t *listed = scope_json(&scope, json_object()), *judged = scope_json(&scope, json_object());
    json_t *spared = scope_json(&scope, json_object()), *around = scope_json(&scope, json_object());
    size_t index;
    json_array_foreach (items, index, item)
        json_object_set(listed, member_text(item, "id"), json_true());
    json_array_foreach (items, index, item) {
        const char *id = member_text(item, "id"), *uri = member_text(item, "uri");
        if (!reply_says(item, "why", "superseded") || location_look(uri) != PRESENCE_THERE)
            continue;
        if (!json_object_get(judged, id) && !judge_model_of(remote, id, listed, judged, err))
            return false;
        if (!json_is_true(json_object_get(judged, id)))
            continue;
        json_object_setn(spared, uri, without_last_slashes(uri), json_true());
        for (const char *slash = uri; (slash = strchr(slash, '/')); slash++)
            json_object_setn(around, uri, (size_t)(slash - uri), json_true());
    }
    if (json_object_size(spared) == 0)
        return true;

    json_t *kept = json_array();
    json_array_foreach (items, index, item) {
        const char *uri = member_text(item, "uri");
        if (!location_lies_in_any(uri, spared) &&
            !json_object_getn(around, uri, without_last_slashes(uri)))
            json_array_append(kept, item);
    }
    narrow_plan(remote->reply, kept);
    return true;
}

static void print_plan(const json_t *plan)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},
        {"kind", "kind", describe_value},
        {"node", "node", describe_id},
        {"why", "why", describe_value},
        {"size", "bytes", describe_size},
        {"uri", "uri", describe_value},
        {0},
    };
    SCOPE(scope);
    const double unsized = member_number(plan, "unsized", 0);
    table_print(json_object_get(plan, "items"), columns);
    print_line("%.0f can be deleted, which frees %s%s.", member_number(plan, "count", 0),
               describe_size(&scope, json_object_get(plan, "bytes")),
               unsized > 0 ? scope_format(&scope, " and %.0f of unknown size", unsized) : "");
}

static void print_locations(const json_t *plan)
{
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(plan, "items"), index, item)
        printf("%s%c", member_text(item, "uri"), '\0');
}

static bool plan(struct invocation *call, struct error *err)
{
    const bool is_raw = option_flag(call, "null");
    if (is_raw && (!option_text(call, "within") || isatty(STDOUT_FILENO)))
        return error_set(err, ERROR_INPUT,
                         "--null writes to a pipe or a file, and needs --within to bound what may "
                         "be deleted");

    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    const char *within = member_text(remote.body, "within");
    if (within && within[0] != '/' && !strstr(within, "://"))
        return error_set(err, ERROR_INPUT, "--within takes a directory or a URL, not '%s'", within);

    if (!fetch_plan(&remote, option_text(call, "under"), err) || !spare_last_usable(&remote, err))
        return false;
    if (within)
        keep_within(remote.reply, within);
    if (is_raw)
        return remote_print(&remote, print_locations);
    return remote_add_names(&remote, err) && remote_print(&remote, print_plan);
}

static const struct command_option plan_options[] = {
    {"under", "NODE", "only what was made at or below this node"},
    {"within", "DIR|URL", "only what lies below this place", FIELD_LOCATION},
    {"null", NULL, "print only the locations, for xargs -0; needs --within"},
    JSON_OPTION,
    {0},
};

const struct command cleanup_command = {
    .name = "cleanup",
    .summary = "List what can be deleted, and what that frees",
    .details = "expid deletes nothing. Tell it what went with 'expid cleanup confirm'.",
    .example = "expid cleanup --within /scratch/runs --null >plan\n"
               "  xargs -0 -r rm -r <plan && xargs -0 -r expid cleanup confirm <plan",
    .options = {plan_options, client_options},
    .run = plan,
};

/* The items of a plan, under each location and each short ID. */
static json_t *index_plan(struct scope *scope, const json_t *plan)
{
    json_t *items = scope_json(scope, json_object()), *item;
    size_t index;
    json_array_foreach (json_object_get(plan, "items"), index, item) {
        json_array_append(tree_array_at(items, member_text(item, "uri")), item);
        json_array_append(tree_array_at(items, describe_id(scope, json_object_get(item, "id"))),
                          item);
    }
    return items;
}

/* A record with copies loses only the location that was deleted. Any other is added to `deleted`.
 */
static bool confirm_item(struct remote *remote, const json_t *item, json_t *deleted,
                         struct error *err)
{
    SCOPE(scope);
    json_t *reply;
    if (json_array_size(member_get(item, "copies")) == 0)
        return json_array_append(deleted, json_object_get(item, "id")) == 0;
    print_note("the copy in %s is marked as deleted", member_text(item, "uri"));
    const char *pattern =
        reply_says(item, "kind", "output") ? "/v1/outputs/{}" : "/v1/checkpoints/{}";
    return client_call(
        &remote->client, &scope, "PATCH", client_path(&scope, pattern, member_text(item, "id")),
        scope_json(&scope, json_pack("{s:[O]}", "remove_copies", member_get(item, "uri"))), &reply,
        err);
}

static void print_confirmed(const json_t *reply)
{
    SCOPE(scope);
    print_line("%.0f marked as deleted, which freed %s.", member_number(reply, "count", 0),
               describe_size(&scope, json_object_get(reply, "bytes")));
}

static bool confirm(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err) || !fetch_plan(&remote, NULL, err))
        return false;

    const json_t *planned = index_plan(call->scope, remote.reply);
    json_t *deleted = json_array();
    json_object_set_new(remote.body, "deleted", deleted);
    size_t unknown = 0;
    for (const char *const *name = call->operands; *name; name++) {
        const json_t *items = json_object_get(planned, *name), *item;
        size_t index;
        struct id id;
        json_array_foreach (items, index, item)
            if (!confirm_item(&remote, item, deleted, err))
                return false;
        if (id_parse(bytes_of(*name), &id)) {
            json_array_append_new(deleted, json_string(*name));
        } else if (!items) {
            print_note("%s is not in the plan", *name);
            unknown++;
        }
    }

    /* What is gone is recorded even so, or it might be offered again. */
    if (json_array_size(deleted) && !(remote_call(&remote, "POST", "/v1/cleanup", NULL, err) &&
                                      remote_print(&remote, print_confirmed)))
        return false;
    return unknown == 0 ||
           error_set(err, ERROR_NOT_FOUND,
                     "%zu not confirmed; 'expid correct ID --missing' marks anything as gone",
                     unknown);
}

const struct command cleanup_confirm_command = {
    .name = "cleanup confirm",
    .operands = "ID|LOCATION...",
    .summary = "Record that items of the clean-up plan were deleted",
    .details = "Name each as 'expid cleanup' does.",
    .example = "expid cleanup confirm 77e0b4c2d918 /scratch/runs/a3a6/epoch-3",
    .options = {json_options, client_options},
    .run = confirm,
};
