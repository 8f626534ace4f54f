#include "cli/input/request.h"
#include "cli/output/print.h"
#include "cli/output/table.h"
#include "identity/experiment.h"
#include "reuse/reason.h"

#include <stdio.h>

/* How far a run's checkpoints also serve a larger budget. */
static const char *describe_reuse(struct scope *scope, const struct limit *schedule)
{
    if (schedule->keep == 0)
        return "none across budgets";

    struct buffer text = {.scope = scope};
    if (schedule->keep < 1)
        buffer_format(&text, "the first %.4g%% of the run", 100 * schedule->keep);
    else
        buffer_add(&text, schedule->tail.amount > 0 ? "the run" : "the whole run");
    if (schedule->tail.amount > 0)
        buffer_format(&text, ", less %s", budget_text(scope, schedule->tail));
    if (schedule->whole_epochs)
        buffer_add(&text, ", in whole epochs");
    if (schedule->shortest.amount > 0)
        buffer_format(&text, ", between runs of %s or more",
                      budget_text(scope, schedule->shortest));
    return buffer_text(&text);
}

static void print_budget(struct scope *scope, const struct experiment *experiment)
{
    const struct budget budget = experiment->budget;
    if (budget.unit == UNIT_NONE) {
        table_print_field("budget", "none");
        return;
    }
    struct schedule schedules[UNIT_NONE];
    schedule_judge(scope, experiment->profile, experiment->nodes[STAGE_MODEL]->config, schedules);
    table_print_field("budget", budget_text(scope, budget));
    table_print_field("reuse", scope_format(scope, "%s: %s",
                                            describe_reuse(scope, &schedules[budget.unit].by_rules),
                                            schedules[budget.unit].by_rules.reason));
}

static bool print_nodes(struct scope *scope, const struct catalog *catalog, const json_t *requests,
                        struct error *err)
{
    for (size_t i = 0; i < json_array_size(requests); i++) {
        struct node node;
        const struct profile *profile;
        if (!node_identify(scope, catalog, json_array_get(requests, i), &node, &profile, err))
            return false;
        table_print_field(node.kind, id_hex(&node.id).text);
    }
    return true;
}

static bool print_experiment(struct scope *scope, const struct experiment *experiment,
                             const struct catalog *catalog, const json_t *companions,
                             struct error *err)
{
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
        if (experiment->nodes[stage])
            table_print_field(stage_name(stage), id_hex(&experiment->nodes[stage]->id).text);
    if (!print_nodes(scope, catalog, companions, err))
        return false;
    if (experiment->nodes[STAGE_MODEL])
        print_budget(scope, experiment);
    print_warnings(experiment->warnings);
    return true;
}

static void print_reply(struct scope *scope, const struct experiment *experiment)
{
    struct buffer out = {.scope = scope};
    write_object(&out, NULL);
    experiment_write(&out, experiment);
    write_object_end(&out);
    puts(buffer_text(&out));
}

static bool run(struct invocation *call, struct error *err)
{
    const struct catalog *catalog;
    json_t *request;
    json_t *companions;
    struct experiment experiment;
    if (!request_catalog(call, &catalog, err) ||
        !request_load(call, call->operands[0], &request, err) ||
        !request_companions(call, call->operands[0], request, &companions, err))
        return false;
    if (!experiment_identify(call->scope, catalog, request, REPORT_NOTHING, &experiment, err)) {
        err->code = ERROR_INPUT;
        return false;
    }
    if (!option_flag(call, "json"))
        return print_experiment(call->scope, &experiment, catalog, companions, err);
    print_reply(call->scope, &experiment);
    return true;
}

static const struct command_option options[] = {
    {"json", NULL, "print what POST /v1/ids gives"},
    {0},
};

const struct command id_command = {
    .name = "id",
    .operands = "[FILE]",
    .summary = "Work out an experiment's IDs, with no server",
    .details = "FILE is a model config in JSON or YAML, or - for JSON on standard input.\n"
               "A profile with a schema also reads .pbtxt, .pb or Lingvo's params.txt.\n"
               "Without FILE, only the corpus is identified.",
    .example = "expid id --profile transformers --content-id \"$(expid hash data/)\" args.json",
    .options = {request_options, options},
    .run = run,
};
