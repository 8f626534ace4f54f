#include "cli/remote/remote.h"

#include "api/formats/csv.h"
#include "base/clock.h"
#include "base/digest.h"
#include "cli/output/print.h"
#include "config/members.h"
#include "config/tree.h"

#include <math.h>
#include <stdio.h>

enum {
    LONGEST_WAIT = 60 /* in one call */
};

const struct command_option json_options[] = {JSON_OPTION, {0}};

const struct command_option list_options[] = {
    {"limit", "N", "list no more than the first N"}, CSV_OPTION, JSON_OPTION, {0}};

bool remote_open_offline(const struct invocation *call, struct remote *remote, struct error *err)
{
    *remote = (struct remote){.call = call,
                              .scope = call->scope,
                              .body = scope_json(call->scope, json_object()),
                              .most = SIZE_MAX};
    return fields_read(call, remote->body, err);
}

bool remote_open(const struct invocation *call, struct remote *remote, struct error *err)
{
    return remote_open_offline(call, remote, err) && client_open(call, &remote->client, err);
}

bool remote_call(struct remote *remote, const char *method, const char *pattern, const char *id,
                 struct error *err)
{
    if (id && !*id)
        return error_set(err, ERROR_INPUT, "the ID or name is empty");
    const char *path = id ? client_path(remote->scope, pattern, id) : pattern;
    return client_call(&remote->client, remote->scope, method, path, remote->body, &remote->reply,
                       err);
}

const char *remote_with_query(const struct remote *remote, const char *path)
{
    const char *name;
    const json_t *value;
    json_object_foreach (remote->body, name, value)
        path = client_query(remote->scope, path, name, describe_value(remote->scope, value));
    return path;
}

static bool says_to_wait(const json_t *reply)
{
    const json_t *next = json_object_get(reply, "next");
    return reply_says(next ? next : reply, "action", "wait");
}

bool remote_await(struct remote *remote, const char *method, const char *path, struct error *err)
{
    double left = 0;
    if (!option_number(remote->call, "wait", &left, err))
        return false;
    if (left <= 0)
        return remote_call(remote, method, path, NULL, err);

    const double deadline = clock_now() + left;
    const double timeout = remote->client.timeout;
    do {
        const int wait = (int)ceil(fmin(left, LONGEST_WAIT));
        const char *query =
            client_query(remote->scope, path, "wait", scope_format(remote->scope, "%d", wait));
        json_object_set_new(remote->body, "wait", json_integer(wait));
        remote->client.timeout = timeout + wait;
        if (!remote_call(remote, method, strcmp(method, "GET") == 0 ? query : path, NULL, err))
            return false;
        left = deadline - clock_now();
    } while (left > 0 && says_to_wait(remote->reply));
    return true;
}

bool remote_list(struct remote *remote, const char *path, struct error *err)
{
    const bool wants_csv = option_flag(remote->call, "csv");
    if (wants_csv && option_flag(remote->call, "json"))
        return error_set(err, ERROR_INPUT, "give --csv or --json, not both");

    struct buffer csv = {.scope = remote->scope};
    if (!option_count(remote->call, "limit", &remote->most, err) ||
        !pages_gather(&remote->client, remote->scope, path, remote->most, &remote->reply, err) ||
        (wants_csv && !csv_write(&csv, remote->reply, err)))
        return false;
    remote->csv = wants_csv ? buffer_text(&csv) : NULL;
    return true;
}

/* `found` maps each ID to an array of its occurrences. */
static void add_if_id(json_t *string, json_t *found)
{
    struct id id;
    if (id_parse(tree_bytes(string), &id))
        json_array_append(tree_array_at(found, json_string_value(string)), string);
}

bool remote_add_names(struct remote *remote, struct error *err)
{
    SCOPE(scope);
    json_t *found = scope_json(&scope, json_object()), *names = scope_json(&scope, json_object());
    size_t index;
    json_t *item;
    if (!option_flag(remote->call, "json") && !remote->csv)
        tree_visit_strings(remote->reply, add_if_id, found);

    /* Names are few, so reading them all beats a call for each row. */
    struct pages pages = pages_open(&remote->client, &scope, "/v1/names");
    while (json_object_size(found) && !pages.is_over) {
        SCOPE(scratch);
        json_t *page;
        if (!pages_next(&pages, &scratch, SIZE_MAX, &page, err))
            return false;
        json_array_foreach (member_get(page, "items"), index, item)
            if (json_object_get(found, member_text(item, "id")))
                json_array_append(tree_array_at(names, member_text(item, "id")),
                                  member_get(item, "name"));
    }

    const char *id;
    const json_t *own;
    json_object_foreach (names, id, own)
        json_array_foreach (json_object_get(found, id), index, item)
            json_string_set(item, describe_named(&scope, describe_id(&scope, item), own));
    return true;
}

bool remote_complete(struct remote *remote, json_t *object, const char *name, struct error *err)
{
    const char *prefix = member_text(object, name);
    struct id id;
    if (!prefix || id_parse(bytes_of(prefix), &id))
        return true;
    if (!remote_call(remote, "GET", "/v1/nodes/{}", prefix, err))
        return error_wrap(err, "%s", name);
    json_object_set(object, name, json_object_get(remote->reply, "id"));
    return true;
}

static bool print_as_json(const struct remote *remote)
{
    const bool is_wanted = option_flag(remote->call, "json");
    if (is_wanted)
        print_json(remote->reply);
    return is_wanted;
}

bool remote_print(const struct remote *remote, printer *print)
{
    if (!print_as_json(remote))
        print(remote->reply);
    return true;
}

bool remote_print_record(const struct remote *remote, const struct column *columns)
{
    if (!print_as_json(remote))
        table_print_record(remote->reply, columns);
    return true;
}

bool remote_print_list(const struct remote *remote, const struct column *columns)
{
    const json_t *items = json_object_get(remote->reply, "items");
    if (print_as_json(remote))
        return true;
    if (remote->csv)
        fputs(remote->csv, stdout);
    else
        table_print(items, columns);
    if (json_array_size(items) == 0)
        print_note("there are none");
    else if (member_get(remote->reply, "next"))
        print_note("there are more than these %zu", json_array_size(items));
    return true;
}

bool remote_operand(const struct invocation *call, const char *variable, const char **value,
                    struct error *err)
{
    *value = call->operand_count ? call->operands[0] : variable_text(variable);
    return *value || error_set(err, ERROR_INPUT, "give an ID, or set %s; see 'expid %s --help'",
                               variable, call->command->name);
}
