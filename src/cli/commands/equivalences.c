/* Equivalences: declaring, listing and undoing them, and moving models to another profile. */
#include "base/buffer.h"
#include "cli/equate/equate.h"
#include "cli/output/print.h"
#include "cli/output/records.h"
#include "cli/project/inputs.h"
#include "cli/remote/changed_lines.h"
#include "config/match/path.h"
#include "config/members.h"
#include "config/tree.h"

#include <stdio.h>
#include <unistd.h>

enum {
    MOST_SHOWN = 8 /* groups of models, and files */
};

static const char *describe_side(struct scope *scope, const json_t *equivalence, const char *side)
{
    const char *profile = member_text(member_get(equivalence, "profiles"), side);
    return profile ? scope_format(scope, "profile %s", profile)
                   : describe_id(scope, member_get(equivalence, side));
}

static const char *describe_sides(struct scope *scope, const json_t *equivalence)
{
    return scope_format(scope, "%s = %s", describe_side(scope, equivalence, "from"),
                        describe_side(scope, equivalence, "to"));
}

static const struct column equivalence_record[] = {
    {"id", "id", describe_value},
    {"models", NULL, describe_sides},
    {"reason", "reason", describe_value},
    {"author", "author", describe_value},
    {"created", "created", describe_time},
    {"undone", "undone", describe_time},
    {"withdrew", "withdrawn", describe_amounts},
    {0},
};

/* What differs */

/* The file, variable or option that a change is to, or NULL if it is to an ordinary field. */
static const char *code_key(struct scope *scope, const json_t *change)
{
    struct bytes rest = tree_bytes(member_get(change, "pointer"));
    if (!bytes_skip(&rest, "/model/code") || rest.data[0] != '/')
        return NULL;
    return pointer_next_key(scope, &rest.data);
}

static const char *describe_place(struct scope *scope, const json_t *change)
{
    const char *key = code_key(scope, change);
    return key ? scope_format(scope, "code: %s", key) : member_text(change, "pointer");
}

/* Digests tell the reader nothing, so code is only said to have changed, or is listed by file. */
static const char *describe_difference(struct scope *scope, const json_t *change)
{
    const json_t *from = json_object_get(change, "from"), *to = json_object_get(change, "to");
    if (code_key(scope, change))
        return !from ? "added" : !to ? "removed" : "changed";
    if (!reply_says(change, "pointer", "/model/code") || !json_is_object(to))
        return describe_change(scope, change);
    struct buffer text = {.scope = scope};
    const char *key;
    json_object_foreach ((json_t *)to, key, from)
        buffer_format(&text, "%s%s", text.size ? ", " : "is now ", key);
    return buffer_text(&text);
}

static void print_terms(const json_t *terms, const json_t *changes)
{
    static const struct column columns[] = {
        {"differs", NULL, describe_place}, {"how", NULL, describe_difference}, {0}};
    size_t index;
    const json_t *item;
    if (json_array_size(changes) > 0)
        table_print(changes, columns);
    json_array_foreach (member_get(terms, "any_value"), index, item)
        print_line("%s may hold any value.", json_string_value(item));
    json_array_foreach (member_get(terms, "inputs"), index, item)
        print_line("The edit to the input %s is harmless.", member_text(item, "name"));
}

static void print_files(json_t *files)
{
    SCOPE(scope);
    struct buffer names = {.scope = &scope};
    const char *name;
    const json_t *digest;
    size_t count = 0;
    json_object_foreach (files, name, digest)
        if (!bytes_are(tree_bytes(digest), INPUT_ABSENT) && count++ < MOST_SHOWN)
            buffer_format(&names, "%s%s", count > 1 ? ", " : "", name);
    if (count > MOST_SHOWN)
        buffer_format(&names, " and %zu more", count - MOST_SHOWN);
    if (count > 0)
        print_line("A hit also needs what the new model may read to stay as it is: %s.",
                   buffer_text(&names));
}

static void print_joined(const json_t *reply, const char *verb)
{
    SCOPE(scope);
    const json_t *joined = member_get(reply, "joined"), *groups = member_get(joined, "groups"),
                 *item;
    size_t index;
    print_line("It %s %.0f stored models, and applies to later ones too%s", verb,
               member_number(joined, "count", 0), json_array_size(groups) ? ":" : ".");
    for (size_t i = 0; i < json_array_size(groups) && i < MOST_SHOWN; i++) {
        struct buffer line = {.scope = &scope};
        json_array_foreach (json_array_get(groups, i), index, item)
            buffer_format(&line, "%s%s", index ? " = " : "  ", describe_id(&scope, item));
        print_line("%s", buffer_text(&line));
    }
    if (json_array_size(groups) > MOST_SHOWN)
        puts("  ...");
    if (member_number(reply, "skipped", 0) > 0)
        print_line("%.0f models stay behind, since the new profile refuses them or reads their "
                   "budget otherwise.",
                   member_number(reply, "skipped", 0));
    json_array_foreach (member_get(reply, "claims"), index, item)
        print_line("It is refused while %s holds the run %s.", member_text(item, "holder"),
                   describe_id(&scope, member_get(item, "node")));
}

/* Declaring */

struct declaration {
    const char *path;
    const char *preview_path;
    json_t *preview_body;
    json_t *lines; /* of code, for which the user vouches */
};

static void print_effect(const struct remote *remote, const json_t *lines, const char *verb)
{
    print_terms(remote->body, member_get(remote->reply, "changes"));
    changed_lines_print(lines);
    if (json_array_size(lines) > 0)
        putchar('\n');
    print_joined(remote->reply, verb);
    print_files(member_get(remote->body, "files"));
}

static bool declare(struct remote *remote, struct declaration it, struct error *err)
{
    const struct invocation *call = remote->call;
    const bool is_dry = option_flag(call, "dry"), as_json = option_flag(call, "json");
    const bool asks = !is_dry && isatty(STDIN_FILENO) && !option_flag(call, "yes");
    if (is_dry || asks) {
        if (!client_call(&remote->client, call->scope, "POST", it.preview_path, it.preview_body,
                         &remote->reply, err))
            return false;
        if (as_json)
            print_json(remote->reply);
        else
            print_effect(remote, it.lines, "would join");
    }
    if (is_dry)
        return true;
    if (asks && !print_confirm())
        return error_set(err, ERROR_SYSTEM, "nothing was declared");
    if (!remote_call(remote, "POST", it.path, NULL, err))
        return false;
    if (!asks && !as_json)
        print_effect(remote, it.lines, "joins");
    if (!as_json)
        putchar('\n');
    return remote_print_record(remote, equivalence_record);
}

static bool check_reason(const struct invocation *call, struct error *err)
{
    return option_text(call, "reason") || option_flag(call, "dry") ||
           error_set(err, ERROR_INPUT, "give a --reason, or only look with --dry");
}

static bool equate(struct invocation *call, struct error *err)
{
    struct equating it = {.scope = call->scope};
    if (!check_reason(call, err) || !remote_open(call, &it.remote, err) ||
        !project_open(call->scope, NULL, DEFAULT_OUTPUT_DIR, &it.project, err) ||
        !equate_read_terms(&it, err) || !equate_add_files(&it, err))
        return false;
    struct declaration declaration = {"/v1/equivalences", "/v1/equivalences/preview",
                                      it.remote.body};
    return changed_lines_find(&it.remote, member_text(it.old, "id"), member_text(it.new, "id"),
                              &declaration.lines, err) &&
           declare(&it.remote, declaration, err);
}

static const struct command_option declaring_options[] = {
    {"reason", "TEXT", "why the result is the same, for those who get a hit from it", FIELD_TEXT},
    {"dry", NULL, "only show what differs, and what it would join"},
    {"yes", NULL, "do not ask first on a terminal"},
    JSON_OPTION,
    {0},
};

static const struct command_option equate_options[] = {
    {"any-value", "FIELD", "this field or option is harmless whatever it holds; may repeat"},
    {"input", "NAME", "the edit to this input of OLD is harmless; may repeat"},
    {"unread", "PATH", "the new code does not read this file or directory; may repeat"},
    {0},
};

const struct command equate_command = {
    .name = "equate",
    .operands = "OLD [NEW]",
    .summary = "Declare that a change does not affect the result",
    .details = "What differs between the two models becomes harmless for every model of that\n"
               "code and data, so one command serves a whole sweep. Run it in the project, whose\n"
               "other files it notes. 'expid undo' takes it back.",
    .example = "expid equate 27187073 9b1c04aa --reason 'moved the loop into a function'",
    .options = {equate_options, declaring_options, client_options},
    .run = equate,
};

static bool migrate(struct invocation *call, struct error *err)
{
    const char *path = client_path(call->scope, "/v1/profiles/{}/migrate", call->operands[0]);
    struct remote remote;
    if (!check_reason(call, err) || !remote_open(call, &remote, err) ||
        !fields_set_text(remote.body, "to", call->operands[1], err))
        return false;
    json_t *dry = scope_json(call->scope, json_copy(remote.body));
    json_object_set(dry, "dry", json_true());
    return declare(&remote, (struct declaration){path, path, dry}, err);
}

const struct command profile_migrate_command = {
    .name = "profile migrate",
    .operands = "OLD NEW",
    .summary = "Let the models of one profile serve launches under another",
    .details = "No ID changes. It is an equivalence, so 'expid undo' takes it back.",
    .example = "expid profile migrate default vision --reason 'log_every is now cleared'",
    .options = {declaring_options, client_options},
    .run = migrate,
};

/* Listing and undoing */

static bool list(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},
        {"models", NULL, describe_sides},
        {"author", "author", describe_value},
        {"created", "created", describe_time},
        {"undone", "undone", describe_time},
        {"reason", "reason", describe_value},
        {0},
    };
    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    if (!call->operands[0])
        return remote_list(&remote, "/v1/equivalences", err) && remote_print_list(&remote, columns);
    if (!remote_call(&remote, "GET", "/v1/equivalences/{}", call->operands[0], err))
        return false;
    remote_print_record(&remote, equivalence_record);
    if (!option_flag(call, "json")) {
        putchar('\n');
        print_terms(remote.reply, member_get(remote.reply, "changes"));
    }
    return true;
}

const struct command equivalences_command = {
    .name = "equivalences",
    .operands = "[EQUIVALENCE]",
    .summary = "List the equivalences, or show what one declares",
    .example = "expid equivalences",
    .options = {list_options, client_options},
    .run = list,
};

static bool undo(struct invocation *call, struct error *err)
{
    const char *id = call->operands[0];
    struct remote remote;
    if (!remote_open(call, &remote, err))
        return false;
    if (remote_call(&remote, "POST", "/v1/invalidations/{}/undo", id, err))
        return remote_print_record(&remote, invalidation_record);
    if (err->code != ERROR_NOT_FOUND)
        return false;
    if (remote_call(&remote, "POST", "/v1/equivalences/{}/undo", id, err))
        return remote_print_record(&remote, equivalence_record);
    return err->code == ERROR_NOT_FOUND &&
           error_set(err, ERROR_NOT_FOUND, "no invalidation or equivalence has the ID %s", id);
}

const struct command undo_command = {
    .name = "undo",
    .operands = "ID",
    .summary = "Take back an invalidation or an equivalence",
    .details =
        "Undoing an equivalence ends the claims and withdraws the results that rested on it.",
    .example = "expid undo 4d92aa",
    .options = {json_options, client_options},
    .run = undo,
};
