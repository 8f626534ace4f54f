#include "base/clock.h"
#include "base/number.h"
#include "cli/input/config_file.h"
#include "cli/input/holder.h"
#include "cli/launch/attempt.h"
#include "cli/launch/counted.h"
#include "cli/launch/job.h"
#include "cli/launch/named_files.h"
#include "cli/launch/words.h"
#include "cli/output/print.h"
#include "cli/remote/submit.h"
#include "config/members.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    DEFAULT_GRACE = 30,
    FIRST_TIMEOUT = 10, /* silence from the start is most likely a wrong URL */
    LATER_TIMEOUT = 3600,
};

struct launch {
    struct invocation *call;
    const char *config; /* may be NULL */
    const char *const *words;
    const char *root;
    const char *directory; /* this attempt's own */
    double grace;
    const struct catalog *catalog;
    const struct profile *profile;
    struct remote remote;
    struct attempt attempt;
    struct job job;
};

static bool split_operands(struct launch *launch, struct error *err)
{
    const struct invocation *call = launch->call;
    if (call->before_dashes > 1 || call->before_dashes == call->operand_count)
        return error_set(err, ERROR_INPUT, "expected [FILE] -- COMMAND; see 'expid run --help'");
    launch->config = call->before_dashes ? call->operands[0] : NULL;
    launch->words = call->operands + call->before_dashes;
    return true;
}

/* As `mkdir -p`, and gives the absolute path. */
static bool make_directory(struct scope *scope, const char *path, const char **absolute,
                           struct error *err)
{
    char *partial = scope_format(scope, "%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(partial, 0777) != 0 && errno != EEXIST)
            return error_errno(err, ERROR_INPUT, "cannot make the directory %s", partial);
    }
    *absolute = scope_adopt(scope, realpath(path, NULL), free);
    return *absolute || error_errno(err, ERROR_INPUT, "cannot use the directory %s", path);
}

/* The service's own copy, which may be a team's. An unknown name is left for it to refuse. */
static bool find_profile(struct launch *launch, const json_t *request, struct error *err)
{
    struct remote *remote = &launch->remote;
    json_t *documents = scope_json(remote->scope, json_object()), *list, *item;
    size_t index;
    if (!pages_gather(&remote->client, remote->scope, "/v1/profiles", SIZE_MAX, &list, err))
        return false;
    json_array_foreach (member_get(list, "items"), index, item)
        if (!member_bool(item, "built_in", true))
            json_object_set(documents, member_text(item, "name"), member_get(item, "document"));

    if (!catalog_open(remote->scope, documents, &launch->catalog, err))
        return false;
    const char *name = member_text(request, "profile");
    launch->profile = catalog_find(
        launch->catalog, name && catalog_find(launch->catalog, name) ? name : DEFAULT_PROFILE);
    return true;
}

/* What we have read from a pipe is gone, and the command would train with its defaults. */
static bool check_config_is_left(const struct launch *launch, struct error *err)
{
    if (!launch->config || config_file_is_regular(launch->config))
        return true;
    for (const char *const *word = launch->words; *word; word++)
        if (strstr(*word, "{config}") || strstr(*word, "EXPID_CONFIG"))
            return error_set(
                err, ERROR_INPUT,
                "%s can be read only once, and so not by the command too; save it in a file",
                launch->config);
    return true;
}

static bool make_request(struct launch *launch, json_t **request, struct error *err)
{
    const struct invocation *call = launch->call;
    const json_t *config_files = named_files(call->scope, launch->words, launch->config);
    json_t *fields, *command;
    if (!counted_read(call, config_files, launch->root, &fields, err) ||
        !submit_load(&launch->remote, launch->config, request, err) ||
        !check_config_is_left(launch, err) || !find_profile(launch, *request, err) ||
        !words_counted(call->scope, launch->profile, launch->words, &command, err))
        return false;

    if (!member_get(*request, "model"))
        json_object_set_new(*request, "model", json_object());
    json_object_set(fields, "command", command);
    return counted_set_all(member_get(*request, "model"), fields, err);
}

static bool connect_to_service(struct launch *launch, struct error *err)
{
    struct client *client = launch->attempt.client = &launch->remote.client;
    if (!remote_open(launch->call, &launch->remote, err))
        return false;
    client->expects_service = true;
    if (!option_text(launch->call, "timeout"))
        client->timeout = FIRST_TIMEOUT;
    return true;
}

static bool claim_run(struct launch *launch, const json_t *request, struct error *err)
{
    const struct invocation *call = launch->call;
    struct attempt *attempt = &launch->attempt;
    double patience = INFINITY;
    if (!option_text(call, "timeout"))
        attempt->client->timeout = LATER_TIMEOUT;
    if (!option_number(call, "wait", &patience, err) || !holder_read(call, attempt->terms, err) ||
        !client_call(attempt->client, call->scope, "POST", "/v1/experiments", request,
                     &attempt->experiment, err))
        return false;
    print_warnings(member_get(attempt->experiment, "warnings"));
    return words_check_budget(launch->catalog, launch->profile, launch->words,
                              budget_of_config(member_get(attempt->experiment, "budget")), err) &&
           attempt_begin(attempt, patience, err);
}

/* The command will read its files as they are now, and a wait may have lasted for days. */
static bool claim_current_run(struct launch *launch, json_t *request, struct error *err)
{
    const bool can_reread = !launch->config || config_file_is_regular(launch->config);
    while (claim_run(launch, request, err)) {
        const json_t *claimed = request;
        if (!launch->attempt.claim || !launch->attempt.has_waited || !can_reread)
            return true;
        const bool is_read = make_request(launch, &request, err);
        if (is_read && json_equal(request, claimed))
            return true;
        attempt_fail(&launch->attempt, "the config or the code changed during the wait");
        if (!is_read)
            return false;
        print_note("the config or the code changed during the wait, so this is another run now");
    }
    return false;
}

static void put_text(json_t *values, const char *name, const char *text)
{
    json_object_set_new(values, name, json_string_nocheck(text ? text : ""));
}

static void put_number(json_t *values, const char *name, const json_t *number)
{
    put_text(values, name, number ? number_format(json_number_value(number)).text : NULL);
}

/* What the command is told, by the names of the placeholders. */
static json_t *gather_values(const struct launch *launch)
{
    const struct attempt *attempt = &launch->attempt;
    const json_t *ids = member_get(attempt->experiment, "ids");
    const json_t *budget = member_get(attempt->experiment, "budget");
    const json_t *outputs = member_get(attempt->experiment, "outputs");
    const json_t *checkpoint = member_get(attempt->next, "checkpoint");
    json_t *values = scope_json(attempt->scope, json_object());
    put_text(values, "corpus_id", member_text(ids, "corpus"));
    put_text(values, "preprocessed", member_text(ids, "preprocessed"));
    put_text(values, "encoded", member_text(ids, "encoded"));
    put_text(values, "model", member_text(ids, "model"));
    put_text(values, "run", member_text(ids, "run"));
    put_text(values, "claim", attempt->claim);
    put_text(values, "preprocessed_uri", member_text(member_get(outputs, "preprocessed"), "uri"));
    put_text(values, "encoded_uri", member_text(member_get(outputs, "encoded"), "uri"));
    put_number(values, "epochs", member_get(budget, "epochs"));
    put_number(values, "steps", member_get(budget, "steps"));
    put_text(values, "output_dir", launch->directory);
    put_text(values, "checkpoint", member_text(checkpoint, "uri"));
    put_number(values, "checkpoint_epoch", member_get(checkpoint, "epoch"));
    put_number(values, "checkpoint_step", member_get(checkpoint, "step"));
    put_text(values, "config",
             launch->config && config_file_is_regular(launch->config) ? launch->config : NULL);
    put_text(values, "layout", attempt->layout);
    const char *replicate = option_text(launch->call, "replicate");
    put_text(values, "replicate", replicate ? replicate : "0");
    return values;
}

static void export(const char *name, const char *value)
{
    SCOPE(scope);
    char *variable = scope_format(&scope, "EXPID_%s", name);
    for (char *c = variable; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    setenv(variable, value, true);
}

static void export_all(const struct launch *launch, json_t *values)
{
    const char *name;
    const json_t *value;
    json_object_foreach (values, name, value)
        export(name, json_string_value(value));
    /* The command's own calls reach the service as ours do, and outlast a restart too. */
    for (const struct command_option *option = client_options; option->name; option++)
        if (option_text(launch->call, option->name))
            export(option->name, option_text(launch->call, option->name));
    export("timeout", number_format(launch->attempt.client->timeout).text);
}

static bool start_job(struct launch *launch, struct error *err)
{
    struct scope *scope = launch->call->scope;
    const char *run = member_text(member_get(launch->attempt.experiment, "ids"), "run");
    const char *own =
        scope_format(scope, "%s/%.12s/%.12s", launch->root, run, launch->attempt.claim);
    if (!make_directory(scope, own, &launch->directory, err))
        return false;
    json_t *values = gather_values(launch);
    const char *const *words;
    export_all(launch, values);
    print_note("writing in %s", launch->directory);
    return words_fill(scope, launch->words, values, &words, err) &&
           job_start(&launch->job, words, err);
}

static bool watch(struct launch *launch, struct error *err)
{
    return !profile_extends(launch->profile, "transformers") ||
           attempt_watch(&launch->attempt, launch->directory, err);
}

/* False if the claim is lost. Otherwise training goes on: a late heartbeat revives a claim. */
static bool keep_claim(struct launch *launch, bool *is_failing, struct error *err)
{
    struct attempt *attempt = &launch->attempt;
    const double timeout = attempt->client->timeout;
    attempt->client->timeout = fmax(attempt_interval(attempt), 2);
    const bool ok = attempt_heartbeat(attempt, err) && watch(launch, err);
    attempt->client->timeout = timeout;
    if (!ok && err->code == ERROR_CONFLICT)
        return false;
    if (!ok && !*is_failing)
        print_note("a heartbeat failed, and will be tried again: %s", err->message);
    *is_failing = !ok;
    return true;
}

/* Gives the job's processes time to end, and then kills them. */
static void let_job_end(struct launch *launch, bool holds_claim)
{
    struct error err;
    bool is_failing = false;
    double beat = clock_now();
    const double deadline = clock_now() + launch->grace;
    while (job_lingers(&launch->job) && clock_now() < deadline) {
        clock_sleep(0.05);
        if (holds_claim && clock_now() > beat + attempt_interval(&launch->attempt)) {
            holds_claim = keep_claim(launch, &is_failing, &err);
            beat = clock_now();
        }
    }
    if (job_lingers(&launch->job))
        job_signal(&launch->job, SIGKILL);
}

/* Returns once the job is over: false if that is because the claim was lost. */
static bool supervise(struct launch *launch, struct error *err)
{
    struct job *job = &launch->job;
    bool holds_claim = true, is_failing = false;
    while (holds_claim && !job_wait(job, attempt_interval(&launch->attempt)))
        holds_claim = keep_claim(launch, &is_failing, err);

    /* A shell dies of a signal at once, while the trainer that it started is still saving. */
    const bool is_told = holds_claim && job_interruption();
    if (is_told || !holds_claim || job->status != 0) {
        if (!is_told)
            job_signal(job, SIGTERM);
        let_job_end(launch, holds_claim);
    }
    job_release(job);
    return holds_claim;
}

static bool record_outcome(struct launch *launch, struct error *err)
{
    struct invocation *call = launch->call;
    const int interruption = job_interruption();
    if (launch->job.status == 0 && !interruption)
        return watch(launch, err) && attempt_finish(&launch->attempt, launch->directory,
                                                    option_flag(call, "resumable"), err);

    /* A trainer that is told to stop often saves and exits with 0, though it is not finished. */
    call->status = launch->job.status ? launch->job.status : 128 + interruption;
    const char *detail =
        interruption ? scope_format(call->scope, "stopped by SIG%s", sigabbrev_np(interruption))
                     : scope_format(call->scope, "exit status %d", call->status);
    print_note("the attempt failed: %s", detail);
    if (!watch(launch, err))
        print_note("%s", err->message);
    attempt_fail(&launch->attempt, detail);
    return true;
}

/* Not the canonical form, which would lose the difference between 1.0 and 1. */
static bool print_request(const json_t *request)
{
    json_dumpf(request, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
    return true;
}

static bool run(struct invocation *call, struct error *err)
{
    const char *root = option_text(call, "output-dir");
    struct launch launch = {
        .call = call,
        .root = root && *root ? root : "runs",
        .grace = DEFAULT_GRACE,
        .attempt = {.scope = call->scope,
                    .terms = scope_json(call->scope, json_object()),
                    .layout = option_text(call, "layout")},
    };
    if (strstr(launch.root, "://"))
        return error_set(err, ERROR_INPUT, "--output-dir must be a local directory");
    json_t *request;
    if (!split_operands(&launch, err) || !option_number(call, "grace", &launch.grace, err) ||
        !connect_to_service(&launch, err) || !make_request(&launch, &request, err))
        return false;
    if (option_flag(call, "dry"))
        return print_request(request);
    if (!claim_current_run(&launch, request, err))
        return false;

    const json_t *next = launch.attempt.next;
    const char *uri = member_text(member_get(next, "checkpoint"), "uri");
    print_note("%s: %s", member_text(next, "action"), member_text(next, "reason"));
    if (uri)
        print_note("%s %s", launch.attempt.claim ? "resuming from" : "the result is in", uri);
    if (!launch.attempt.claim)
        return true;

    if (!start_job(&launch, err)) {
        attempt_fail(&launch.attempt, "the command did not start");
        if (!launch.job.status)
            return false;
        print_note("%s", err->message);
        call->status = launch.job.status;
        return true;
    }
    if (!supervise(&launch, err))
        return error_wrap(err, "stopped the command");
    return record_outcome(&launch, err) ||
           error_wrap(err, "the result in %s is not recorded", launch.directory);
}

static const struct command_option options[] = {
    COUNTED_OPTIONS,
    {"output-dir", "DIR", "each attempt writes in a directory of its own below it (runs)"},
    {"resumable", NULL, "after a success, that directory can be given back as {checkpoint}"},
    LAYOUT_OPTION,
    {"dry", NULL, "only print the request, for 'expid sweep --request' or 'explain'"},
    {"wait", "SECONDS", "give up if another holds the run this long; no limit unless given"},
    {"grace", "SECONDS", "how long a command that must stop has before it is killed (30)"},
    {0},
};

const struct command run_command = {
    .name = "run",
    .operands = "[FILE] -- COMMAND...",
    .summary = "Run a training command, unless its result exists",
    .details =
        "FILE is the model's config. COMMAND counts in the ID as typed, so pass it the budget\n"
        "and the paths by placeholder: {epochs}, {steps}, {config}, {output_dir}, {checkpoint},\n"
        "{model}, {run} and more. Each is also a variable, such as EXPID_CHECKPOINT.\n"
        "The exit status is the command's; 0 if the run was done; 4 if the claim was lost.",
    .example = "expid run --content-id \"$(expid hash data/)\" --code train.py model.yaml -- \\\n"
               "      python train.py {config} --out {output_dir} --resume={checkpoint}",
    .options = {request_options, options, holder_options, client_options},
    .run = run,
};
