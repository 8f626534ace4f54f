/* `expid adopt` reads the options that it shares with other commands, and hands over to Python. */
#include "cli/launch/counted.h"
#include "cli/project/code.h"
#include "cli/project/source.h"
#include "cli/remote/submit.h"

#include <stdlib.h>
#include <unistd.h>

/* The fields `code` and `replicate`. Without --code there is no `code`. */
static bool read_counted(const struct invocation *call, const char *directory, json_t **fields,
                         struct error *err)
{
    struct project project;
    struct code code = {0};
    json_t *parts;
    if (option_text(call, "code")) {
        if (!counted_parts(call, &parts, err) ||
            !project_open(call->scope, parts, directory, &project, err))
            return false;
        /* The names must be those that the integration gives, from the root that it finds. */
        project.root = NULL;
        if (!code_read(call->scope, &project, parts, &code, err))
            return error_wrap(err, "--code");
    }
    return counted_fields(call, code.field, fields, err);
}

/* The request but for its model. Runs of unknown code may be of unknown data too. */
static bool read_request(struct remote *remote, json_t **request, struct error *err)
{
    if (option_text(remote->call, "code"))
        return submit_load(remote, NULL, request, err);
    return request_assemble(remote->call, NULL, request, err) &&
           submit_check_profiles(remote, err) && submit_complete_parents(remote, *request, err);
}

static bool adopt(struct invocation *call, struct error *err)
{
    const char *given = call->operands[0];
    if (!given == !option_text(call, "mlflow"))
        return error_set(err, ERROR_INPUT, "give either a directory or --mlflow URI");
    const char *directory = given ? scope_adopt(call->scope, realpath(given, NULL), free) : NULL;
    if (given && (!directory || access(directory, R_OK | X_OK) != 0))
        return error_errno(err, ERROR_INPUT, "cannot read the directory %s", given);

    struct remote remote;
    json_t *request, *counted;
    if (!remote_open(call, &remote, err) || !read_request(&remote, &request, err) ||
        !read_counted(call, directory ? directory : DEFAULT_OUTPUT_DIR, &counted, err))
        return false;
    const json_t *question =
        scope_json(call->scope, json_pack("{s:s?, s:O, s:O, s:O, s:O}", "directory", directory,
                                          "request", request, "counted", counted, "numbers",
                                          remote.body, "options", call->given));
    return source_hand_over("expid.adoption.command", question, err);
}

static const struct command_option options[] = {
    COUNTED_OPTIONS,
    {"mlflow", "URI", "adopt the runs of this tracking server, in place of DIR"},
    {"experiment", "NAME", "only those of this MLflow experiment; may repeat"},
    {"filter", "TEXT", "only those that meet this MLflow search filter"},
    {"result", "NAME", "a file that a Hydra job leaves in its folder only if it finishes"},
    {"epochs", "N", "max_epochs, for Lightning folders that do not show it", FIELD_NUMBER},
    {"base-model", "NAME", "the initial weights, as the integration's base_model names them"},
    {"train-samples", "N", "the length of the training set", FIELD_NUMBER, "train_samples"},
    {"eval-samples", "N", "the length of the evaluation set, if it was used", FIELD_NUMBER,
     "eval_samples"},
    {"fields", "FILE", "those three and more, as the trainer's integration describes them"},
    {"layout", "TEXT", "the checkpoints' shard layout"},
    JSON_OPTION,
    {0},
};

const struct command adopt_command = {
    .name = "adopt",
    .operands = "[DIR]",
    .summary = "Register past runs, from output folders or from MLflow",
    .details = "DIR holds folders that Transformers, Lightning or Hydra wrote. Nothing in it is\n"
               "changed or run. With --code, launches of that code reuse the runs. Without it,\n"
               "they can be searched, and are reused only through 'expid equate'.",
    .example = "expid adopt --data data/ multirun/\n"
               "  expid adopt --mlflow http://localhost:5000",
    .options = {request_options, options, client_options},
    .run = adopt,
};
