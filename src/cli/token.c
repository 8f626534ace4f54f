#include "base/writer.h"
#include "cli/home.h"

#include <stdio.h>

static const struct command_option options[] = {
    {"json", NULL, "print {\"token\": ...}", NULL},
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
    .options = {home_options, options},
    .run = print_token,
};
