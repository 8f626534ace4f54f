/*
 * `expid reproduce`. source/reproduce.py restores the code and words the command. The data and the
 * inputs are compared here, by the same digests as a launch would compute.
 */
#include "base/buffer.h"
#include "base/file.h"
#include "cli/output/print.h"
#include "cli/project/inputs.h"
#include "cli/project/paths.h"
#include "cli/project/source.h"
#include "cli/remote/attempts.h"
#include "config/members.h"
#include "content/content.h"

#include <dirent.h>
#include <errno.h>

enum {
    MOST_NAMED = 20
};

struct reproduction {
    struct remote remote;
    const char *claim;
    json_t *record;         /* its provenance */
    json_t *node;           /* the run or the stage */
    json_t *code;           /* the field of the model's config, or NULL for a stage */
    json_t *inputs;         /* of its last result, or NULL */
    struct project project; /* in DIR */
    json_t *restored;       /* the reply of source/reproduce.py */
};

static bool check_is_empty(const char *path, struct error *err)
{
    DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOENT || error_errno(err, ERROR_INPUT, "cannot use %s", path);
    size_t count = 0;
    while (count < 3 && readdir(directory))
        count++;
    closedir(directory);
    return count < 3 || error_set(err, ERROR_INPUT, "%s is not empty; give a new directory", path);
}

static bool find_attempt(struct reproduction *it, const char *id, struct error *err)
{
    struct remote *remote = &it->remote;
    struct subject subject;
    if (!subject_find(remote, id, &subject, err) ||
        !subject_provenance(remote, &subject, &it->claim, &it->record, err))
        return false;
    if (!member_get(it->record, "launch"))
        return error_set(err, ERROR_NOT_FOUND,
                         "no attempt at %s has recorded how it was launched; if 'expid show' gives "
                         "it a result of another run, reproduce that",
                         id);
    if (!remote_call(remote, "GET", "/v1/claims/{}", it->claim, err) ||
        !remote_call(remote, "GET", "/v1/nodes/{}", member_text(remote->reply, "node"), err))
        return false;
    it->node = remote->reply;
    return true;
}

static bool find_code_and_inputs(struct reproduction *it, struct error *err)
{
    struct remote *remote = &it->remote;
    const bool is_run = reply_says(it->node, "kind", "run");
    json_t *results, *result;
    size_t index;
    if (!subject_list(remote, is_run ? "/v1/runs/{}/checkpoints" : "/v1/nodes/{}/outputs",
                      member_text(it->node, "id"), &results, err))
        return false;
    json_array_foreach (results, index, result)
        if (reply_says(result, "claim", it->claim))
            it->inputs = member_get(result, "inputs");
    if (!is_run)
        return true;
    if (!remote_call(remote, "GET", "/v1/nodes/{}",
                     member_text(member_get(it->node, "parents"), "model"), err))
        return false;
    it->code = member_get(member_get(remote->reply, "config"), "code");
    return true;
}

static bool restore(struct reproduction *it, const char *directory, struct error *err)
{
    struct scope *scope = it->remote.scope;
    struct project *project = &it->project;
    if (!project_open(scope, NULL, DEFAULT_OUTPUT_DIR, project, err) ||
        !file_make_directory(directory, 0777, err))
        return false;
    const char *from = option_text(it->remote.call, "from");
    if (from && path_is_directory(from))
        from = path_resolve(scope, project->cwd, from);
    project->root = path_resolve(scope, project->cwd, directory);

    json_t *question = scope_json(scope, json_pack("{s:{s:O, s:O?, s:s, s:s?}}", "reproduce",
                                                   "record", it->record, "code", it->code,
                                                   "directory", project->root, "repository", from));
    if (!source_ask(scope, project, question, &it->restored, err))
        return false;
    project->cwd = member_text(it->restored, "directory");
    project->output_dir = path_join(scope, project->cwd, DEFAULT_OUTPUT_DIR);

    size_t index;
    const json_t *note;
    json_array_foreach (member_get(it->restored, "notes"), index, note)
        print_note("%s", json_string_value(note));
    return true;
}

/* The path is somebody's word, so a device or a pipe is left unopened. */
static const char *content_at(struct scope *scope, const char *path)
{
    struct content content;
    struct error ignored;
    if (!path || !(path_is_file(path) || path_is_directory(path)))
        return NULL;
    return content_identify(scope, path, &(struct content_options){.show_progress = true}, &content,
                            &ignored)
               ? content.id
               : "unreadable";
}

/* Data that git does not have can be linked from where it lay, by a step that `steps` gets. */
static void compare_data(struct reproduction *it, const json_t *data, struct buffer *steps)
{
    struct scope *scope = it->remote.scope;
    const char *id = member_text(data, "content_id"), *old = member_text(data, "old");
    const char *new = member_text(data, "new"), *restored = content_at(scope, new);
    const char *found = restored ? restored : content_at(scope, old);
    if (!found)
        print_note("the data is not here: it lay in %s, and was %s", old, id);
    else if (strcmp(found, id) != 0)
        print_note("the data in %s differs: it was %s, and is %s", restored ? new : old, id, found);
    else
        print_note("the data in %s is as recorded", restored ? new : old);
    if (!restored && found && strcmp(found, id) == 0 && member_text(data, "link"))
        buffer_format(steps, "%s && ", member_text(data, "link"));

    /* That says all that there is to say about the inputs inside it. */
    const char *name;
    json_t *digest;
    void *spare;
    json_object_foreach_safe (it->inputs, spare, name, digest)
        if (path_is_within(project_path_of(scope, &it->project, name), new ? new : old))
            json_object_del(it->inputs, name);
}

static void compare_inputs(const struct reproduction *it)
{
    SCOPE(scope);
    const json_t *differing = scope_json(&scope, inputs_differing(&it->project, it->inputs));
    for (size_t i = 0; i < json_array_size(differing) && i < MOST_NAMED; i++)
        print_note("the input %s is not as recorded",
                   json_string_value(json_array_get(differing, i)));
    if (json_array_size(differing) > MOST_NAMED)
        print_note("%zu more inputs differ", json_array_size(differing) - MOST_NAMED);

    const char *name;
    const json_t *digest;
    json_object_foreach (it->inputs, name, digest) {
        struct bytes stage = bytes_of(name);
        if (bytes_skip(&stage, "output:"))
            print_note("it used an output of the stage %.12s, with the digest %s", stage.data,
                       json_string_value(digest));
    }
}

static bool reproduce(struct invocation *call, struct error *err)
{
    struct reproduction it = {0};
    const char *directory = call->operands[1];
    if (!check_is_empty(directory, err) || !remote_open(call, &it.remote, err) ||
        !find_attempt(&it, call->operands[0], err) || !find_code_and_inputs(&it, err) ||
        !restore(&it, directory, err))
        return false;

    struct buffer steps = {.scope = call->scope};
    size_t index;
    const json_t *data;
    json_array_foreach (member_get(it.restored, "data"), index, data)
        compare_data(&it, data, &steps);
    compare_inputs(&it);

    const char *wrong = describe_words(call->scope, member_get(it.restored, "wrong"));
    const char *command = member_text(it.restored, "command");
    if (wrong)
        return error_set(err, ERROR_SYSTEM,
                         "these files could not be restored as they were, so a launch would be "
                         "another one: %s",
                         wrong);
    if (!command)
        return error_set(err, ERROR_SYSTEM, "it was not started by a command, as in a notebook");
    print_note("attempt %.12s launched the %s %.12s; read its command before you run it:", it.claim,
               member_text(it.node, "kind"), member_text(it.node, "id"));
    print_line("%s%s", buffer_text(&steps), command);
    return true;
}

static const struct command_option options[] = {
    {"from", "REPOSITORY", "where to fetch the commit, in place of the recorded remote"}, {0}};

const struct command reproduce_command = {
    .name = "reproduce",
    .operands = "ID DIR",
    .summary = "Restore an attempt's code and config, and print its command",
    .details = "ID is a run, a model, a stage, a result or an attempt. DIR must be new or empty.\n"
               "What differs from the record goes to standard error, and the command to standard\n"
               "output. Nothing is run. It needs git, and Python 3.11 or later.",
    .example = "expid reproduce 15603e /tmp/again",
    .options = {options, client_options},
    .run = reproduce,
};
