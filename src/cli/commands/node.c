#include "cli/input/config_file.h"
#include "cli/output/records.h"
#include "cli/remote/submit.h"
#include "config/members.h"

/* An empty file reads as null, which the service would take for no config at all. */
static bool load_config(struct scope *scope, const char *path, json_t **config, struct error *err)
{
    if (!config_file_load(scope, path, config, err))
        return false;
    return config_file_needs_schema(path) || member_check(*config, MEMBER_OBJECT, NULL, err) ||
           error_wrap(err, "%s", path);
}

static bool create_node(struct invocation *call, struct error *err)
{
    struct remote remote;
    json_t *config = scope_json(call->scope, json_object());
    if (!remote_open(call, &remote, err) ||
        !fields_set_text(remote.body, "kind", call->operands[0], err) ||
        (call->operands[1] && !load_config(call->scope, call->operands[1], &config, err)))
        return false;
    json_object_set(remote.body, "config", config);
    return request_add_profile_and_parents(call, remote.body, err) &&
           submit_check_profiles(&remote, err) &&
           submit_complete_parents(&remote, remote.body, err) &&
           remote_call(&remote, "POST", "/v1/nodes", NULL, err) &&
           remote_print_record(&remote, node_record);
}

static const struct command_option options[] = {
    {"parent", "ROLE=ID", "what it is made from; may be repeated"},
    {"profile", "NAME_OR_FILE", "the profile whose rules apply", .variable = "EXPID_PROFILE"},
    {"fingerprint", "SCHEME:VALUE", "another system's name for it; may be repeated",
     FIELD_FINGERPRINTS, "fingerprints"},
    JSON_OPTION,
    {0},
};

const struct command node_command = {
    .name = "node",
    .operands = "KIND [FILE]",
    .summary = "Register a node of your own kind, such as an evaluation",
    .details = "FILE is its config, which is empty unless given.",
    .example = "expid node evaluation --parent checkpoint=77e0b4 eval.yaml",
    .options = {options, client_options},
    .run = create_node,
};
