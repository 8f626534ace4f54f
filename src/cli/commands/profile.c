/* The profiles that the service knows. */
#include "cli/input/config_file.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>

static const char *describe_origin(struct scope *scope, const json_t *built_in)
{
    (void)scope;
    return json_is_true(built_in) ? "built in" : "stored";
}

static const char *describe_base(struct scope *scope, const json_t *document)
{
    return describe_value(scope, json_object_get(document, "extends"));
}

static const struct column columns[] = {
    {"name", "name", describe_value},
    {"origin", "built_in", describe_origin},
    {"extends", "document", describe_base},
    {0},
};

static bool list(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) && remote_list(&remote, "/v1/profiles", err) &&
           remote_print_list(&remote, columns);
}

const struct command profile_list_command = {
    .name = "profile list",
    .summary = "List the profiles",
    .example = "expid profile list",
    .options = {json_options, client_options},
    .run = list,
};

static void print_document(const json_t *profile)
{
    print_json_indented(json_object_get(profile, "document"));
}

static bool show(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) &&
           remote_call(&remote, "GET", "/v1/profiles/{}", call->operands[0], err) &&
           remote_print(&remote, print_document);
}

const struct command profile_show_command = {
    .name = "profile show",
    .operands = "NAME",
    .summary = "Print a profile, in the form that 'profile put' reads",
    .example = "expid profile show transformers",
    .options = {json_options, client_options},
    .run = show,
};

static bool put(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) &&
           profile_file_load(call->scope, call->operands[1], &remote.body, err) &&
           remote_call(&remote, "PUT", "/v1/profiles/{}", call->operands[0], err) &&
           remote_print_record(&remote, columns);
}

const struct command profile_put_command = {
    .name = "profile put",
    .operands = "NAME FILE",
    .summary = "Store or revise a team's profile",
    .details = "A revision that would change the ID of a stored config is refused.",
    .example = "expid profile put vision vision.yaml",
    .options = {json_options, client_options},
    .run = put,
};

static void print_preview(const json_t *preview)
{
    static const struct column counts[] = {
        {"models of", "of", describe_value},    {"examined", "examined", describe_value},
        {"changed", "changed", describe_value}, {"refused", "refused", describe_value},
        {"merged", "merged", describe_value},   {0},
    };
    table_print_record(preview, counts);

    size_t index, at;
    const json_t *group, *model;
    json_array_foreach (json_object_get(preview, "groups"), index, group) {
        const json_t *models = json_object_get(group, "models");
        const double size = member_number(group, "size", 0);
        printf("\n%.0f models would become one:\n", size);
        json_array_foreach (models, at, model)
            print_line("  %s", json_string_value(model));
        if (size > (double)json_array_size(models))
            puts("  ...");
    }
}

static bool preview(struct invocation *call, struct error *err)
{
    const char *path = client_path(call->scope, "/v1/profiles/{}/preview", call->operands[0]);
    struct remote remote;
    path = client_query(call->scope, path, "of", option_text(call, "of"));
    return remote_open(call, &remote, err) &&
           profile_file_load(call->scope, call->operands[1], &remote.body, err) &&
           remote_call(&remote, "POST", path, NULL, err) && remote_print(&remote, print_preview);
}

static const struct command_option preview_options[] = {
    {"of", "PROFILE", "whose models to try; else NAME's, or those of what it extends"},
    JSON_OPTION,
    {0},
};

const struct command profile_preview_command = {
    .name = "profile preview",
    .operands = "NAME FILE",
    .summary = "Show which stored models a draft profile would merge",
    .example = "expid profile preview vision vision.yaml",
    .options = {preview_options, client_options},
    .run = preview,
};
