/* `expid sync`: sending the journals that launchers have left. */
#include "cli/journal/sync.h"

#include "cli/output/print.h"
#include "cli/project/paths.h"
#include "cli/remote/remote.h"
#include "config/members.h"

#include <stdlib.h>
#include <sys/stat.h>

static bool add_path(struct scope *scope, const char *path, json_t *paths, struct error *err)
{
    struct stat status;
    struct journal journal;
    if (stat(path, &status) != 0)
        return error_errno(err, ERROR_INPUT, "cannot read %s", path);
    if (S_ISDIR(status.st_mode)) {
        journal_list(path, "", paths);
        journal_list(scope_format(scope, "%s/offline", path), "", paths);
        return true;
    }
    if (!journal_at(scope, path, &journal))
        return error_set(err, ERROR_INPUT, "%s is not named as a journal is: NODE-CLAIM.jsonl",
                         path);
    json_array_append_new(paths, json_string_nocheck(path));
    return true;
}

static bool find_journals(const struct invocation *call, json_t *paths, struct error *err)
{
    if (call->operand_count == 0) {
        journal_list(journal_directory(call->scope, false), "", paths);
        journal_list(journal_directory(call->scope, true), "", paths);
    }
    for (size_t i = 0; i < call->operand_count; i++)
        if (!add_path(call->scope, call->operands[i], paths, err))
            return false;
    return true;
}

static void print_receipt(const json_t *receipt)
{
    const char *attempt = member_text(receipt, "attempt");
    if (member_text(receipt, "invalidation"))
        print_line("%.12s  stored as a separate attempt, which is invalid: %s", attempt,
                   member_text(receipt, "invalidation"));
    else if (member_bool(receipt, "separate", false))
        print_line("%.12s  stored as a separate attempt", attempt);
    else
        print_line("%.12s  stored under its claim", attempt);
}

static bool sync_one(struct invocation *call, struct client *client, const char *path,
                     size_t *count, struct error *err)
{
    SCOPE(scope);
    struct journal journal;
    struct journal_content content;
    json_t *receipt;
    if (!journal_at(&scope, path, &journal) || !journal_read(&scope, &journal, &content, err))
        return false;
    if (!(journal_launch(&content) ? sync_offline(client, &scope, &journal, &content,
                                                  option_flag(call, "trust-clock"), &receipt, err)
                                   : journal_send(client, &scope, &journal, &receipt, err)))
        return false;
    if (!receipt)
        return true;
    if (content.torn)
        print_note("%s: torn lines that are lost: %zu", path, content.torn);
    if (member_number(receipt, "refused", 0) > 0)
        call->status = EXIT_FAILURE;
    print_receipt(receipt);
    ++*count;
    return true;
}

static bool sync_journals(struct invocation *call, struct error *err)
{
    struct remote remote;
    json_t *paths = scope_json(call->scope, json_array()), *path;
    size_t count = 0, index;
    if (!remote_open(call, &remote, err) || !find_journals(call, paths, err))
        return false;

    /* A launch that resumed is refused until the one before it is stored, so go round again. */
    for (bool has_advanced = true; has_advanced && json_array_size(paths) > 0;) {
        json_t *left = scope_json(call->scope, json_array());
        json_t *causes = scope_json(call->scope, json_array());
        json_array_foreach (paths, index, path) {
            if (sync_one(call, &remote.client, json_string_value(path), &count, err))
                continue;
            if (err->code == ERROR_UNAVAILABLE || err->code == ERROR_UNAUTHORIZED)
                return false;
            json_array_append(left, path);
            json_array_append_new(causes, json_string_nocheck(err->message));
        }
        has_advanced = json_array_size(left) < json_array_size(paths);
        paths = left;
        for (index = 0; !has_advanced && index < json_array_size(left); index++)
            print_note("%s is not sent: %s", json_string_value(json_array_get(left, index)),
                       json_string_value(json_array_get(causes, index)));
    }
    if (json_array_size(paths) > 0)
        call->status = EXIT_FAILURE;
    else if (count == 0)
        print_note("there is nothing to send");
    return true;
}

static const struct command_option options[] = {
    {"trust-clock", NULL, "believe another machine's clock about when its offline launches began"},
    {0},
};

const struct command sync_command = {
    .name = "sync",
    .operands = "[PATH...]",
    .summary = "Send what launchers recorded during an outage, or offline",
    .details = "PATH is a journal, or a directory of them: by default EXPID_JOURNAL_DIR, or\n"
               "~/.local/state/expid/journal. Sending one twice does no harm.\n"
               "An offline launch is invalid if an invalidation has covered it since it began.\n"
               "If it ran on another machine, earlier ones count too, unless its clock is trusted.",
    .example = "expid sync",
    .options = {options, client_options},
    .run = sync_journals,
};
