/* `expid move`: correcting the records of a directory that has been moved or copied. */
#include "cli/output/print.h"
#include "cli/project/paths.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdlib.h>
#include <unistd.h>

/*
 * The old directory no longer exists, and the new one need not exist on this machine. A link that
 * has been left in the old place, and leads to `target`, is not followed.
 */
static const char *locate(struct scope *scope, const char *uri, const char *target)
{
    const char *cwd = scope_adopt(scope, getcwd(NULL, 0), free);
    if (!cwd || (uri[0] != '/' && strchr(uri, ':')))
        return uri;
    const char *resolved = path_resolve(scope, cwd, uri);
    return strcmp(resolved, target) == 0 ? path_absolute(scope, cwd, uri) : resolved;
}

static void print_moved(const json_t *reply)
{
    const double others = member_number(reply, "others", 0);
    print_line("%.0f corrected.", member_number(reply, "count", 0));
    if (others > 0)
        print_note("%.0f belong to other tokens, and only those or an admin can correct them",
                   others);
}

static bool move(struct invocation *call, struct error *err)
{
    struct remote remote;
    const char *to = locate(call->scope, call->operands[1], "");
    if (!remote_open(call, &remote, err) ||
        !fields_set_text(remote.body, "from", locate(call->scope, call->operands[0], to), err) ||
        !fields_set_text(remote.body, "to", to, err))
        return false;

    double count = 0;
    do {
        if (!remote_call(&remote, "POST", "/v1/moves", NULL, err))
            return false;
        count += member_number(remote.reply, "count", 0);
    } while (member_number(remote.reply, "remaining", 0) > 0);
    json_object_set_new(remote.reply, "count", json_real(count));
    return remote_print(&remote, print_moved);
}

static const struct command_option move_options[] = {
    {"copy", NULL, "it was copied: the results are now in both places", FIELD_TRUE},
    JSON_OPTION,
    {0},
};

const struct command move_command = {
    .name = "move",
    .operands = "FROM TO",
    .summary = "Correct the records of a directory that was moved or copied",
    .details = "expid moves no files. Each location in FROM becomes the same one in TO.",
    .example = "expid move /scratch/runs /archive/runs",
    .options = {move_options, client_options},
    .run = move,
};
