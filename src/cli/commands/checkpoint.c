/* Checkpoints and outputs: recording, listing and correcting them. */
#include "base/digest.h"
#include "cli/input/holder.h"
#include "cli/journal/inside.h"
#include "cli/launch/basis.h"
#include "cli/launch/location.h"
#include "cli/launch/seal.h"
#include "cli/output/records.h"
#include "cli/remote/remote.h"
#include "cli/watcher/watcher.h"
#include "config/members.h"

enum {
    WATCHER_PATIENCE = 30 /* seconds */
};

static const struct command_option result_options[] = {
    {"uri", "URI", "where it lies; a local path is made absolute", FIELD_LOCATION},
    {"bytes", "N", "its size, for the clean-up plan", FIELD_NUMBER},
    {"metric", "NAME=NUMBER", "a measurement, which may be nan or inf; may be repeated",
     FIELD_METRICS, "metrics"},
    {0},
};

/*
 * Inside `expid run`, adds what the job has read so far. On another machine, or while the watcher
 * is still digesting, the record goes without, and the wrapper's next heartbeat completes it.
 * Gives whether the watcher answered.
 */
static bool add_inputs(struct remote *remote)
{
    const char *claim = member_text(remote->body, "claim");
    const json_t *report = claim ? watcher_ask(remote->scope, claim, WATCHER_PATIENCE) : NULL;
    if (report)
        json_object_set(remote->body, "inputs", member_get(report, "inputs"));
    return report != NULL;
}

static bool record(const struct invocation *call, const char *pattern, const char *id,
                   struct error *err)
{
    struct remote remote;
    if (!option_text(call, "uri"))
        return error_set(err, ERROR_INPUT, "--uri must say where the %s lies", call->command->name);
    if (!inside_open(call, &remote, err) || !remote_complete(&remote, remote.body, "from", err) ||
        !basis_read(call, remote.body, err))
        return false;
    const bool is_supervised = add_inputs(&remote);
    if (is_supervised && !member_get(remote.body, "digest"))
        json_object_set_new(
            remote.body, "digest",
            json_string(location_digest_if_shared(call->scope, member_text(remote.body, "uri"))));
    const struct journal_write write = {"POST", client_path(call->scope, pattern, id), "record"};
    struct journal journal;
    const bool is_inside =
        inside_find_journal(call->scope, member_text(remote.body, "claim"), &journal) && *id &&
        strncmp(journal.node, id, strlen(id)) == 0;
    const char *uri = scope_format(call->scope, "%s", member_text(remote.body, "uri"));
    const bool needs_seal = member_text(remote.body, "claim") && location_is_local(uri) &&
                            !member_text(remote.body, "digest") &&
                            strcmp(call->command->name, "checkpoint") == 0;
    if (!(is_inside ? inside_write(&remote, &journal, write, is_supervised, err)
                    : remote_call(&remote, "POST", pattern, id, err)))
        return false;
    /* Any sooner, and it could vouch for the record that this one takes the place of. */
    if (needs_seal)
        seal_make_quickly(uri);
    return remote_print_record(&remote, result_record);
}

static bool record_checkpoint(struct invocation *call, struct error *err)
{
    const char *run;
    return remote_operand(call, "EXPID_RUN", &run, err) &&
           record(call, "/v1/runs/{}/checkpoints", run, err);
}

static const struct command_option checkpoint_options[] = {
    {"epoch", "N", "epochs completed; a fraction inside an epoch", FIELD_NUMBER},
    {"step", "N", "steps completed", FIELD_NUMBER},
    {"final", NULL, "the run ended here by its own rule", FIELD_TRUE},
    {"weights-only", NULL, "it lacks the state to resume from", FIELD_FALSE, "resumable"},
    BASIS_OPTIONS,
    {"best", NULL, "it is the run's best, so clean-up must keep it", FIELD_TRUE},
    {"from", "CHECKPOINT", "what this training resumed from; the claim's unless given", FIELD_TEXT},
    {"claim", "CLAIM", "the claim that the run is held under", FIELD_TEXT,
     .variable = "EXPID_CLAIM"},
    {"digest", "TEXT", "pins its content, as 'expid hash' does", FIELD_TEXT},
    {"layout", "TEXT", "its shard layout, such as fsdp-8", FIELD_TEXT, .variable = "EXPID_LAYOUT"},
    {"fingerprint", "SCHEME:VALUE", "another system's name for it; may be repeated",
     FIELD_FINGERPRINTS, "fingerprints"},
    JSON_OPTION,
    {0},
};

const struct command checkpoint_command = {
    .name = "checkpoint",
    .operands = "[RUN]",
    .summary = "Record a checkpoint of a run",
    .details = "Record it only once it is whole. RUN is EXPID_RUN unless given.",
    .example = "expid checkpoint 8b05c1 --epoch 10 --step 800 --uri out/epoch-10 --metric loss=1.9",
    .options = {result_options, checkpoint_options, client_options},
    .run = record_checkpoint,
};

static bool record_output(struct invocation *call, struct error *err)
{
    return record(call, "/v1/nodes/{}/outputs", call->operands[0], err);
}

static const struct command_option output_options[] = {
    {"claim", "CLAIM", "the claim that the stage is held under", FIELD_TEXT},
    {"digest", "TEXT", "pins its content, as 'expid hash' does", FIELD_TEXT},
    JSON_OPTION,
    {0},
};

const struct command output_command = {
    .name = "output",
    .operands = "NODE",
    .summary = "Record where the result of a stage lies",
    .details = "NODE is a preprocessed or encoded node, or one of a kind of your own.",
    .example = "expid output 18fa27 --uri s3://data/encoded/18fa27",
    .options = {result_options, output_options, client_options},
    .run = record_output,
};

static bool list_results(struct invocation *call, struct error *err)
{
    static const struct column columns[] = {
        {"id", "id", describe_id},
        {"names", "names", describe_words},
        {"budget", "budget", describe_amounts},
        {"epoch", "epoch", describe_value},
        {"step", "step", describe_value},
        {"size", "bytes", describe_size},
        {"layout", "layout", describe_value},
        {"marks", NULL, describe_marks},
        {"uri", "uri", describe_value},
        {"metrics", "metrics", describe_pairs},
        {0},
    };
    struct remote remote;
    if (!remote_open(call, &remote, err) ||
        !remote_call(&remote, "GET", "/v1/nodes/{}", call->operands[0], err))
        return false;

    const char *pattern = "/v1/runs/{}/checkpoints";
    if (strcmp(call->command->name, "outputs") == 0)
        pattern = "/v1/nodes/{}/outputs";
    else if (reply_says(remote.reply, "kind", "model"))
        pattern = "/v1/models/{}/checkpoints";
    return remote_list(&remote, client_path(call->scope, pattern, call->operands[0]), err) &&
           remote_print_list(&remote, columns);
}

const struct command checkpoints_command = {
    .name = "checkpoints",
    .operands = "RUN|MODEL",
    .summary = "List the checkpoints of a run or a model",
    .example = "expid checkpoints a3a6e9",
    .options = {list_options, client_options},
    .run = list_results,
};

const struct command outputs_command = {
    .name = "outputs",
    .operands = "NODE",
    .summary = "List the outputs of a stage",
    .example = "expid outputs 18fa27",
    .options = {list_options, client_options},
    .run = list_results,
};

static bool confirm_model(struct remote *remote, const char *model, struct error *err)
{
    static const struct column columns[] = {
        {"confirmed", "count", describe_value}, {"of other tokens", "others", describe_some}, {0}};
    json_object_del(remote->body, "claim");
    return remote_call(remote, "PATCH", "/v1/models/{}/checkpoints", model, err) &&
           remote_print_record(remote, columns);
}

/* A journal takes only a whole ID, since the service must be asked what a prefix or a name means.
 */
static bool patch(struct remote *remote, const char *pattern, const char *id, struct error *err)
{
    const struct journal_write write = {"PATCH", client_path(remote->scope, pattern, id),
                                        "correction", id};
    struct journal journal;
    struct id whole;
    return id_parse(bytes_of(id), &whole) &&
                   inside_find_journal(remote->scope, member_text(remote->body, "claim"), &journal)
               ? inside_write(remote, &journal, write, false, err)
               : remote_call(remote, "PATCH", pattern, id, err);
}

/* The service takes lists of copies, and each option gives one. */
static void wrap_in_list(json_t *body, const char *name)
{
    json_object_set_new(body, name, json_pack("[O]", json_object_get(body, name)));
}

static bool correct(struct invocation *call, struct error *err)
{
    struct remote remote;
    const char *id = call->operands[0];
    if (!inside_open(call, &remote, err))
        return false;
    if (json_object_size(remote.body) == (json_object_get(remote.body, "claim") != NULL))
        return error_set(err, ERROR_INPUT, "say what to correct; see 'expid correct --help'");

    wrap_in_list(remote.body, "add_copies");
    wrap_in_list(remote.body, "remove_copies");
    if (json_object_get(remote.body, "withheld"))
        return confirm_model(&remote, id, err);
    if (patch(&remote, "/v1/checkpoints/{}", id, err) ||
        (err->code == ERROR_NOT_FOUND && patch(&remote, "/v1/outputs/{}", id, err)))
        return remote_print_record(&remote, result_record);
    return err->code == ERROR_NOT_FOUND &&
           error_set(err, ERROR_NOT_FOUND, "there is no checkpoint or output %s", id);
}

static const struct command_option correct_options[] = {
    {"weights-only", NULL, "it no longer has the state to resume from", FIELD_FALSE, "resumable"},
    {"resumable", NULL, "it has that state", FIELD_TRUE},
    {"missing", NULL, "it is gone", FIELD_TRUE},
    {"found", NULL, "it is there after all", FIELD_FALSE, "missing"},
    {"add-copy", "URI", "the same content lies there too", FIELD_LOCATION, "add_copies"},
    {"remove-copy", "URI", "it no longer lies there", FIELD_LOCATION, "remove_copies"},
    {"pin", NULL, "keep it out of the clean-up plan", FIELD_TRUE, "pinned"},
    {"unpin", NULL, "let the clean-up plan consider it", FIELD_FALSE, "pinned"},
    {"budget-free", NULL, "it may serve other budgets", FIELD_TRUE, "budget_free"},
    {"uses-budget", NULL, "it serves only its own budget", FIELD_FALSE, "budget_free"},
    {"layout", "TEXT", "its shard layout", FIELD_TEXT},
    {"confirm", NULL, "the ID is a model's; offer its withheld checkpoints again", FIELD_FALSE,
     "withheld"},
    {"claim", "CLAIM", "the claim that its run or stage is held under", FIELD_TEXT,
     .variable = "EXPID_CLAIM"},
    JSON_OPTION,
    {0},
};

const struct command correct_command = {
    .name = "correct",
    .operands = "CHECKPOINT|OUTPUT",
    .summary = "Correct or pin a checkpoint or an output",
    .example = "expid correct 77e0b4 --uri s3://archive/a3a6/10 --pin",
    .options = {result_options, correct_options, client_options},
    .run = correct,
};

static bool report_missing(struct invocation *call, struct error *err)
{
    struct remote remote;
    return remote_open(call, &remote, err) && holder_add_claim(call, remote.body, err) &&
           remote_complete(&remote, remote.body, "run", err) &&
           remote_call(&remote, "POST", "/v1/checkpoints/{}/missing", call->operands[0], err) &&
           remote_print(&remote, records_print_next);
}

static const struct command_option missing_options[] = {
    {"run", "RUN", "the run to answer for; the checkpoint's own unless given", FIELD_TEXT},
    LAYOUT_OPTION,
    JSON_OPTION,
    {"claim", NULL, "claim that run; to keep a claim, give its holder"},
    {0},
};

const struct command missing_command = {
    .name = "missing",
    .operands = "CHECKPOINT",
    .summary = "Report a checkpoint gone, and get the next best",
    .example = "expid missing 77e0b4 --run 8b05c1",
    .options = {missing_options, holder_options, client_options},
    .run = report_missing,
};
