#include "cli/remote/remote.h"

#include <stdio.h>

/* The ticket goes in the URL's fragment, which browsers do not send, so it appears in no proxy's
 * log. The page redeems it on loading, and it works only once. */
static bool print_link(struct invocation *call, struct error *err)
{
    struct remote remote;
    if (!remote_open(call, &remote, err) || !remote_call(&remote, "POST", "/v1/tickets", NULL, err))
        return false;
    const char *ticket = json_string_value(json_object_get(remote.reply, "ticket"));
    if (!ticket)
        return error_set(err, ERROR_UNAVAILABLE, "the service gave no ticket");
    printf("%s%s\n", client_url(&remote.client), client_path(call->scope, "/#ticket={}", ticket));
    return true;
}

const struct command open_command = {
    .name = "open",
    .summary = "Print a link that signs a browser in to the dashboard",
    .details = "The link works once, within a minute, and gives your token's rights for 12 hours.",
    .example = "xdg-open \"$(expid open)\"",
    .options = {client_options},
    .run = print_link,
};
