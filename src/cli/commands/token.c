/* The admin token, and a team's. */
#include "base/writer.h"
#include "cli/input/home.h"
#include "cli/output/print.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdio.h>

static const struct command_option admin_options[] = {
    {"json", NULL, "print {\"token\": ...}"},
    {0},
};

static bool print_token(struct invocation *call, struct error *err)
{
    const char *token;
    if (!home_find_token(call, &token, err))
        return false;
    struct buffer json = {.scope = call->scope};
    write_object(&json, NULL);
    write_text(&json, "token", token);
    write_object_end(&json);
    puts(option_flag(call, "json") ? buffer_text(&json) : token);
    return true;
}

const struct command token_command = {
    .name = "token",
    .summary = "Print the admin token",
    .details = "That is EXPID_ADMIN_TOKEN, or else the one that 'expid serve' saved.",
    .example = "curl -H \"Authorization: Bearer $(expid token)\" http://127.0.0.1:8470/v1/nodes/ID",
    .options = {home_options, admin_options},
    .run = print_token,
};

static const char *describe_state(struct scope *scope, const json_t *token)
{
    (void)scope;
    if (member_get(token, "revoked"))
        return "revoked";
    return member_bool(token, "live", false) ? "live" : "expired";
}

static const struct column columns[] = {
    {"name", "name", describe_value},
    {"role", "role", describe_value},
    {"state", NULL, describe_state},
    {"author", "author", describe_value},
    {"created", "created", describe_time},
    {"expires", "expires", describe_time},
    {0},
};

/* Only the token goes to standard output, so that a script can capture it. */
static void print_new_token(const json_t *reply)
{
    print_line("%s", member_text(reply, "token"));
    print_note("keep this token now; it is never shown again");
}

static bool create(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!option_text(call, "role"))
        return error_set(err, ERROR_INPUT, "--role must be reader, job, writer or admin");
    return remote_open(call, &remote, err) &&
           fields_set_text(remote.body, "name", call->operands[0], err) &&
           remote_call(&remote, "POST", "/v1/tokens", NULL, err) &&
           remote_print(&remote, print_new_token);
}

static const struct command_option create_options[] = {
    {"role", "ROLE", "reader, job, writer or admin", FIELD_TEXT},
    {"expires-in", "TIME", "seconds, or as in 90m, 12h or 30d; never unless given", FIELD_DURATION,
     "expires_in"},
    JSON_OPTION,
    {0},
};

const struct command token_create_command = {
    .name = "token create",
    .operands = "NAME",
    .summary = "Make a token, and print it this once",
    .details = "NAME is the author of whatever the token writes.",
    .example = "expid token create ci --role writer --expires-in 90d",
    .options = {create_options, client_options},
    .run = create,
};

static bool list(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) && remote_list(&remote, "/v1/tokens", err) &&
           remote_print_list(&remote, columns);
}

const struct command token_list_command = {
    .name = "token list",
    .summary = "List the tokens that were made",
    .example = "expid token list",
    .options = {list_options, client_options},
    .run = list,
};

static bool expire(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!option_text(call, "in"))
        return error_set(err, ERROR_INPUT, "say when with --in; 'expid token revoke' ends it now");
    return remote_open(call, &remote, err) &&
           remote_call(&remote, "PATCH", "/v1/tokens/{}", call->operands[0], err) &&
           remote_print_record(&remote, columns);
}

static const struct command_option expire_options[] = {
    {"in", "TIME", "from now: seconds, or as in 90m, 12h or 30d", FIELD_DURATION, "expires_in"},
    JSON_OPTION,
    {0}};

const struct command token_expire_command = {
    .name = "token expire",
    .operands = "NAME",
    .summary = "Set when a token expires",
    .example = "expid token expire ci --in 7d",
    .options = {expire_options, client_options},
    .run = expire,
};

static bool revoke(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) &&
           remote_call(&remote, "DELETE", "/v1/tokens/{}", call->operands[0], err) &&
           remote_print_record(&remote, columns);
}

const struct command token_revoke_command = {
    .name = "token revoke",
    .operands = "NAME",
    .summary = "End a token, on every server",
    .example = "expid token revoke ci",
    .options = {json_options, client_options},
    .run = revoke,
};

static bool whoami(struct invocation *call, struct error *err)
{
    static const struct column identity[] = {
        {"name", "name", describe_value}, {"role", "role", describe_value}, {0}};
    struct remote remote;
    return remote_open(call, &remote, err) &&
           remote_call(&remote, "GET", "/v1/whoami", NULL, err) &&
           remote_print_record(&remote, identity);
}

const struct command whoami_command = {
    .name = "whoami",
    .summary = "Show the name and role of the token in use",
    .example = "expid whoami --url https://expid.example",
    .options = {json_options, client_options},
    .run = whoami,
};
