#include "cli/input/config_file.h"
#include "cli/output/print.h"
#include "cli/output/records.h"
#include "cli/remote/changed_lines.h"
#include "cli/remote/submit.h"
#include "config/formats/json.h"
#include "config/members.h"
#include "identity/compare.h"

#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

/* An operand that looks like a path counts as a file even if it does not exist. The error then
 * reports a missing file, and not an unknown name. */
static bool is_file(const char *operand)
{
    return access(operand, F_OK) == 0 || strcmp(operand, "-") == 0 || strchr(operand, '/') ||
           fnmatch("*.@(json|yaml|yml|toml)", operand, FNM_EXTMATCH) == 0 ||
           config_file_needs_schema(operand);
}

static void print_comparison(const json_t *comparison)
{
    const json_t *changes = json_object_get(comparison, "changes");
    if (member_bool(comparison, "same", false))
        puts("They are the same.");
    else
        print_line("They part at: %s", member_text(comparison, "stage"));
    table_print(changes, change_columns);
    if (member_bool(comparison, "truncated", false))
        print_note("only the first %zu changes are listed, of %.0f", json_array_size(changes),
                   member_number(comparison, "total", 0));
    changed_lines_print(member_get(comparison, "lines"));
}

static bool compare_locally(const struct invocation *call, json_t *sides, json_t **reply,
                            struct error *err)
{
    const struct catalog *catalog;
    struct experiment experiments[2];
    if (!request_catalog(call, &catalog, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(experiments); i++) {
        json_t *request = scope_json(call->scope, json_deep_copy(json_array_get(sides, i)));
        if (!experiment_identify(call->scope, catalog, request, REPORT_NOTHING, &experiments[i],
                                 err))
            return error_wrap(err, "%s", call->operands[i]);
    }

    const struct chain from = chain_of(&experiments[0]);
    const struct chain to = chain_of(&experiments[1]);
    const struct comparison comparison = compare_chains(call->scope, &from, &to);
    comparison_add_defaults(&comparison, catalog, &from, &to);
    struct buffer text = {.scope = call->scope};
    comparison_write(&text, &comparison);
    return json_read(call->scope, buffer_bytes(&text), reply, err);
}

static bool compare_remotely(struct remote *remote, json_t *sides, struct error *err)
{
    json_t *from = json_array_get(sides, 0);
    json_t *to = json_array_get(sides, 1);
    if (!remote_open(remote->call, remote, err) || !submit_check_profiles(remote, err) ||
        !submit_complete_parents(remote, from, err) || !submit_complete_parents(remote, to, err))
        return false;
    json_object_set(remote->body, "from", from);
    json_object_set(remote->body, "to", to);
    return remote_complete(remote, remote->body, "from", err) &&
           remote_complete(remote, remote->body, "to", err) &&
           remote_call(remote, "POST", "/v1/diff", NULL, err);
}

/* Unless `needs_data`, a config without a corpus gets a placeholder, so that two files can be
 * compared without --content-id. */
static bool load_file(const struct invocation *call, const char *path, bool needs_data,
                      json_t **request, struct error *err)
{
    if (needs_data)
        return request_load(call, path, request, err);
    if (!request_assemble(call, path, request, err))
        return false;
    const json_t *inner = member_get(member_get(*request, "model"), "corpus");
    if (!member_get(*request, "corpus") && !member_get(inner, "content_id") &&
        !member_get(inner, "pre_encoded_corpus_url"))
        json_object_set_new(*request, "corpus", json_pack("{s:s}", "content_id", "unstated"));
    return true;
}

static bool diff(struct invocation *call, struct error *err)
{
    const bool are_files = is_file(call->operands[0]) && is_file(call->operands[1]);
    json_t *sides = scope_json(call->scope, json_array());
    for (const char *const *operand = call->operands; *operand; operand++) {
        json_t *side = scope_json(call->scope, json_string(*operand));
        if (is_file(*operand) && !load_file(call, *operand, !are_files, &side, err))
            return false;
        if (json_array_append(sides, side) != 0)
            return error_set(err, ERROR_INPUT, "'%s' is no file, ID or name", *operand);
    }

    struct remote remote = {.call = call};
    if (are_files && compare_locally(call, sides, &remote.reply, err))
        return remote_print(&remote, print_comparison);
    if (are_files && err->code != ERROR_NOT_FOUND)
        return false;
    /* The service may know a profile that is not built in. */
    if (!compare_remotely(&remote, sides, err))
        return are_files && error_wrap(err, "the profile is not built in");
    json_t *lines = NULL;
    if (!is_file(call->operands[0]) && !is_file(call->operands[1]) &&
        !changed_lines_find(&remote, call->operands[0], call->operands[1], &lines, err))
        return false;
    if (lines)
        json_object_set(remote.reply, "lines", lines);
    return remote_print(&remote, print_comparison);
}

const struct command diff_command = {
    .name = "diff",
    .operands = "ID|FILE ID|FILE",
    .summary = "Show where two experiments part, and the fields that differ",
    .details = "The options apply to each file. Two files need no service and no --content-id.\n"
               "For two IDs, it also shows the lines of code that differ, where it can reach them.",
    .example = "expid diff --content-id owner/data@4f1c a3a6e9 model.yaml",
    .options = {request_options, json_options, client_options},
    .run = diff,
};
