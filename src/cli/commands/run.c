/* `expid run` and `expid check`: their options, and the order of their steps in cli/launch/. */
#include "base/clock.h"
#include "cli/input/config_file.h"
#include "cli/input/holder.h"
#include "cli/input/request.h"
#include "cli/launch/basis.h"
#include "cli/launch/comparison.h"
#include "cli/launch/counted.h"
#include "cli/launch/launch.h"
#include "cli/output/print.h"
#include "config/members.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DEFAULT_GRACE = 30,
    FIRST_TIMEOUT = 10, /* silence from the start is most likely a wrong URL */
    LATER_TIMEOUT = 3600,
};

static bool check_options(const struct invocation *call, struct error *err)
{
    static const char *const for_models[] = {"replicate", "resumable", "budget-free",  "decay",
                                             "layout",    "exact",     "accept-lossy", "dry"};
    const char *print = option_text(call, "print"), *output_dir = option_text(call, "output-dir");
    if (call->before_dashes > 1 || call->before_dashes == call->operand_count)
        return error_set(err, ERROR_INPUT, "expected [FILE] -- COMMAND; see 'expid run --help'");
    if (output_dir && strstr(output_dir, "://"))
        return error_set(err, ERROR_INPUT, "--output-dir must be a local directory");
    if (print && strcmp(print, "id") != 0 && strcmp(print, "uri") != 0)
        return error_set(err, ERROR_INPUT, "--print takes id or uri, not '%s'", print);
    for (size_t i = 0; i < ARRAY_LEN(for_models); i++)
        if (option_text(call, "stage") && option_is_typed(call, for_models[i]))
            return error_set(err, ERROR_INPUT, "--%s is for a model, and not for a --stage",
                             for_models[i]);
    if (journal_is_offline() && (option_text(call, "stage") || (print && strcmp(print, "id") == 0)))
        return error_set(err, ERROR_INPUT, "%s needs the service, and EXPID_OFFLINE is set",
                         option_text(call, "stage") ? "--stage" : "--print id");
    return true;
}

static bool open_launch(struct invocation *call, struct launch *launch, struct error *err)
{
    const char *output_dir = option_text(call, "output-dir");
    const bool is_offline = journal_is_offline();
    *launch = (struct launch){
        .call = call,
        .scope = call->scope,
        .config = call->before_dashes ? call->operands[0] : NULL,
        .words = call->operands + call->before_dashes,
        .stage = option_text(call, "stage"),
        .output_dir = output_dir && *output_dir ? output_dir : DEFAULT_OUTPUT_DIR,
        .grace = DEFAULT_GRACE,
    };
    if (!check_options(call, err) || !option_number(call, "grace", &launch->grace, err) ||
        !(is_offline ? remote_open_offline : remote_open)(call, &launch->remote, err))
        return false;
    launch->remote.client.expects_service = true;
    if (!option_text(call, "timeout"))
        launch->remote.client.timeout = FIRST_TIMEOUT;

    json_t *terms = scope_json(call->scope, json_object());
    launch->attempt = (struct attempt){.scope = call->scope,
                                       .client = &launch->remote.client,
                                       .is_stage = launch->stage != NULL,
                                       .needs_result = option_text(call, "print") ||
                                                       strcmp(call->command->name, "check") == 0,
                                       .terms = terms,
                                       .question = launch->remote.body};
    return holder_read(call, terms, err) && basis_read(call, terms, err);
}

/* Whether the config, the code and the stages' outputs are still those that were asked about. */
static bool is_current(struct launch *launch)
{
    const json_t *request = launch->request, *inputs = launch->plan.inputs;
    struct error ignored;
    return launch_prepare(launch, &ignored) && json_equal(launch->request, request) &&
           launch_register(launch, false, &ignored) && launch_find_upstream(launch, 0, &ignored) &&
           json_equal(launch->plan.inputs, inputs);
}

/* The command will read its files as they are now, and a wait may have lasted for days. */
static bool claim_current_node(struct launch *launch, struct error *err)
{
    struct attempt *attempt = &launch->attempt;
    const bool can_reread = !launch->config || config_file_is_regular(launch->config);
    double patience = INFINITY;
    if (!option_number(launch->call, "wait", &patience, err))
        return false;
    if (!option_text(launch->call, "timeout"))
        attempt->client->timeout = LATER_TIMEOUT;
    if (client_is_offline(attempt->client))
        return launch_register(launch, false, err) && launch_find_upstream(launch, 0, err) &&
               launch_begin_offline(launch, err);
    journal_send_leftovers(attempt->client);

    for (const double deadline = clock_now() + patience;;) {
        attempt->has_waited = false;
        if (!launch_register(launch, true, err) || !launch_find_upstream(launch, deadline, err) ||
            !attempt_begin(attempt, &launch->plan, deadline, err))
            return false;
        if (!attempt->has_waited || !can_reread || is_current(launch))
            return true;
        if (attempt->claim)
            attempt_fail(attempt, NULL, "the config or the code changed during the wait");
        print_note("the config or the code changed during the wait, so this is another run now");
        if (!launch_prepare(launch, err))
            return false;
    }
}

/* A model without any checkpoint gives no reason of its own, but its nearest neighbour may. The
 * explanation also has the command that declares the change harmless. */
static const char *explain_miss(struct launch *launch)
{
    if (launch->stage || !reply_says(launch->attempt.next, "action", "start"))
        return NULL;
    const struct checker checker = {launch->scope, &launch->remote.client, &launch->project};
    json_t *question = scope_json(launch->scope, json_copy(launch->request)), *reply;
    struct error ignored;
    json_object_update(question, launch->attempt.question);
    json_object_set_new(question, "inputs", json_deep_copy(launch->plan.inputs));
    return check_ask(&checker, "/v1/explain", question, &reply, &ignored)
               ? member_text(reply, "miss")
               : NULL;
}

static void print_verdict(struct launch *launch)
{
    const struct attempt *attempt = &launch->attempt;
    const char *miss = explain_miss(launch), *uri = member_text(attempt_offer(attempt), "uri");
    print_note("%s: %s", member_text(attempt->next, "action"),
               miss ? miss : member_text(attempt->next, "reason"));
    if (uri)
        print_note("%s %s", attempt->claim ? "resuming from" : "the result is in", uri);
}

/* Leaves `result` NULL, and sets the exit status, if the command fails. */
static bool run_job(struct launch *launch, json_t **result, struct error *err)
{
    *result = NULL;
    if (!launch_check_upstream(launch, err) || !launch_start(launch, err)) {
        attempt_fail(&launch->attempt, NULL, "the command did not start");
        if (!launch->job.status)
            return false;
        print_note("%s", err->message);
        launch->call->status = launch->job.status;
        return true;
    }
    if (!launch_supervise(launch, err))
        return error_wrap(err, "stopped the command");
    return launch_finish(launch, result, err) ||
           error_wrap(err, "the result in %s is not recorded", launch->directory);
}

/* Under --print a script captures our standard output, so the job's goes to standard error. */
static bool run_job_aside(struct launch *launch, json_t **result, struct error *err)
{
    const int out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    const bool ok = run_job(launch, result, err);
    dup2(out, STDOUT_FILENO);
    close(out);
    return ok;
}

static bool run(struct invocation *call, struct error *err)
{
    struct launch *launch = SCOPE_NEW(call->scope, struct launch);
    const struct attempt *attempt = &launch->attempt;
    if (!open_launch(call, launch, err) || !launch_prepare(launch, err))
        return false;
    if (option_flag(call, "dry")) {
        /* Not the canonical form, which would lose the difference between 1.0 and 1. */
        json_dumpf(launch->request, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
        return true;
    }
    if (!claim_current_node(launch, err))
        return false;
    print_verdict(launch);

    /* Set first, so that a consumer which waits for this claim asks for this launch's output. */
    const char *change = launch->stage ? launch_remember_recipe(launch) : NULL;
    if (change && attempt->claim)
        print_note("%s has changed since the stage was last launched here", change);
    const char *print = option_text(call, "print");
    json_t *result = attempt_offer(attempt);
    if (attempt->claim && !(print ? run_job_aside : run_job)(launch, &result, err))
        return false;
    if (result && print)
        print_line("%s", launch->stage && strcmp(print, "id") == 0 ? attempt->node
                                                                   : member_text(result, print));
    return true;
}

static bool check(struct invocation *call, struct error *err)
{
    struct launch *launch = SCOPE_NEW(call->scope, struct launch);
    json_t *verdict, *fresh;
    if (!open_launch(call, launch, err) || !launch_prepare(launch, err) ||
        !comparison_begin(launch, &verdict, err))
        return false;
    const char *checked = launch->attempt.node;
    if (!claim_current_node(launch, err))
        return false;
    if (strcmp(checked, launch->attempt.node) != 0) {
        attempt_fail(&launch->attempt, NULL, "the config or the code changed during the check");
        return error_set(err, ERROR_CONFLICT, "the config or the code changed meanwhile");
    }
    return run_job_aside(launch, &fresh, err) &&
           (!fresh || comparison_report(launch, verdict, fresh, err));
}

static const struct command_option run_options[] = {
    {"stage", "KIND", "make a stage's output: preprocessed, encoded, or a kind of your own"},
    {"print", "id|uri", "print the result's ID, for --parent, or its location, and nothing else"},
    {"dry", NULL, "only print the request, for 'expid sweep --request' or 'explain'"},
    {0},
};

static const struct command_option comparison_options[] = {
    {"withdraw", NULL, "if the results differ, stop the reuse that gave the old one"},
    {0},
};

static const struct command_option options[] = {
    COUNTED_OPTIONS,
    BASIS_OPTIONS,
    {"output-dir", "DIR", "each attempt writes in a directory of its own below it (runs)"},
    {"resumable", NULL, "after a success, that directory can be given back as {checkpoint}"},
    LAYOUT_OPTION,
    EXACTNESS_OPTIONS,
    {"wait", "SECONDS", "give up if another holds the run this long; no limit unless given"},
    {"grace", "SECONDS", "how long a command that must stop has before it is killed (30)"},
    {0},
};

const struct command run_command = {
    .name = "run",
    .operands = "[FILE] -- COMMAND...",
    .summary = "Run a training or a stage, unless its result exists",
    .details =
        "FILE is the model's config. COMMAND counts in the ID as typed, so pass it the budget\n"
        "and the paths by placeholder: {epochs}, {steps}, {config}, {output_dir}, {checkpoint},\n"
        "{model}, {run} and more. Each is also a variable, such as EXPID_CHECKPOINT.\n"
        "The files that it reads are recorded, and its result serves while they are unchanged.\n"
        "The exit status is the command's; 0 if the run was done; 4 if the claim was lost.",
    .example = "expid run --data data/ --code train.py --budget-free model.yaml -- \\\n"
               "      python train.py {config} --out {output_dir} --resume={checkpoint}",
    .options = {request_options, options, run_options, holder_options, client_options},
    .run = run,
};

const struct command check_command = {
    .name = "check",
    .operands = "[FILE] -- COMMAND...",
    .summary = "Train a finished run again from the start, and compare the results",
    .details = "Give it the arguments of 'expid run'. It compares weights and metrics, and prints\n"
               "identical, close or different. The exit status is 1 if they are different.",
    .example = "expid check --data data/ --code train.py --budget-free model.yaml -- \\\n"
               "      python train.py {config} --out {output_dir} --resume={checkpoint}",
    .options = {request_options, options, comparison_options, holder_options, client_options},
    .run = check,
};
