/* How far each run of a model is the same as a longer one. */
#include "api/routes.h"

#include "api/core/next.h"
#include "store/queries/nodes.h"

enum {
    MAX_RUNS = 1000
};

static void write_run(struct buffer *out, const struct progress *progress, const struct node *run)
{
    const struct budget budget = budget_of_config(run->config);
    const struct declaration declaration = progress_declaration(progress, budget);
    const struct limit rule = sharing_rule(progress->schedules, &declaration, budget.unit);
    write_object(out, NULL);
    write_id(out, "id", &run->id);
    budget_write(out, "budget", budget);
    write_number(
        out, "limit",
        sharing_limit(progress->schedules, &declaration, budget, budget, progress_rate(progress)));
    write_number(out, "keep", rule.keep);
    write_text(out, "reason", rule.reason);
    write_object_end(out);
}

static bool on_runs(struct call *call, struct error *err)
{
    const struct inquiry *inquiry = call->state;
    write_object(call->reply, NULL);
    write_array(call->reply, "runs");
    for (size_t i = 0; i < call->rows.count && i < MAX_RUNS; i++) {
        struct node run;
        if (!node_open(call->scratch, row_bytes(rows_at(call->rows, i), "preimage"), &run, err))
            return false;
        write_run(call->reply, &inquiry->facts.progress, &run);
    }
    write_array_end(call->reply);
    write_object_end(call->reply);
    return true;
}

static bool on_facts(struct call *call, struct error *err)
{
    (void)err;
    const struct lineage_filter own_runs = {stage_name(STAGE_RUN), 1};
    return call_await(
        call, nodes_descendants(call->scope, &call->id, own_runs, (struct page){.limit = MAX_RUNS}),
        on_runs);
}

bool schedule_show(struct call *call, struct error *err)
{
    struct inquiry *inquiry = inquiry_new(call);
    inquiry->target = (struct target){.subject = call->id, .budget.unit = UNIT_NONE};
    inquiry->reply = on_facts;
    return inquiry_begin(call, err);
}
